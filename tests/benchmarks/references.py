"""What the pipeline's rate is compared with. Each gives photographs a second, with start-up left out."""

import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np


def floor(files, cores):
    """Only decoding, at full size."""
    with ThreadPoolExecutor(cores) as pool:
        began = time.monotonic()
        list(pool.map(lambda file: cv2.imread(str(file)).shape, files))
        return len(files) / (time.monotonic() - began)


def usual_script(files):
    """Decode, crop, subtract the local average, and grade with EfficientNet-B0. Untrained weights cost the same."""
    import keras

    model = keras.applications.EfficientNetB0(weights=None, input_shape=(512, 512, 3), classes=5)

    def grade(file):
        picture = cv2.imread(str(file))
        lit = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) > 10
        rows, columns = np.flatnonzero(lit.any(axis=1)), np.flatnonzero(lit.any(axis=0))
        picture = cv2.resize(picture[rows[0] : rows[-1], columns[0] : columns[-1]], (512, 512))
        picture = cv2.addWeighted(picture, 4, cv2.GaussianBlur(picture, (0, 0), 10), -4, 128)
        return model.predict(picture[None].astype(np.float32), verbose=0).argmax()

    grade(files[0])
    began = time.monotonic()
    for file in files:
        grade(file)
    return len(files) / (time.monotonic() - began)
