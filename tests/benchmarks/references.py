"""What the pipeline's rate is compared with. Each gives photographs a second, with start-up left out."""

import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial
from multiprocessing import get_context

import cv2
import numpy as np
import simplejpeg

import retinaq.workers  # noqa: F401  it switches ONNX Runtime's telemetry off


def floor(files, cores):
    """Only decoding, at full size."""
    with ThreadPoolExecutor(cores) as pool:
        began = time.monotonic()
        list(pool.map(lambda file: cv2.imread(str(file)).shape, files))
        return len(files) / (time.monotonic() - began)


def _efficientnet():
    """Untrained weights cost the same as trained ones."""
    from retinaq.workers.methods.common.frameworks import keras

    return keras.applications.EfficientNetB0(weights=None, input_shape=(512, 512, 3), classes=5)


def _prepared(picture):
    """Cropped, at 512 px, and less its local average."""
    lit = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY) > 10
    rows, columns = np.flatnonzero(lit.any(axis=1)), np.flatnonzero(lit.any(axis=0))
    if rows.size:
        picture = picture[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    picture = cv2.resize(picture, (512, 512))
    return cv2.addWeighted(picture, 4, cv2.GaussianBlur(picture, (0, 0), 10), -4, 128).astype(np.float32)


def usual_script(files):
    """One process: a full decode, and Keras."""
    model = _efficientnet()

    def grade(file):
        return model.predict(_prepared(cv2.imread(str(file)))[None], verbose=0).argmax()

    grade(files[0])
    began = time.monotonic()
    for file in files:
        grade(file)
    return len(files) / (time.monotonic() - began)


def export_efficientnet(path):
    """Without the layers that scale its input. They cost next to nothing, and their constants do not export."""
    from retinaq.workers.methods.common.frameworks import keras

    whole = _efficientnet()
    model = keras.Model(whole.get_layer("stem_conv_pad").input, whole.output)
    model(np.zeros((1, 512, 512, 3), np.float32))  # Keras exports only a model that has been called
    model.export(str(path), format="onnx", verbose=False)


@cache
def _session(network):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(network, options, providers=["CPUExecutionProvider"])


def _grade_quickly(network, file):
    cv2.setNumThreads(1)
    picture = simplejpeg.decode_jpeg(file.read_bytes(), "BGR", True, True, min_height=512, min_width=512)
    session = _session(network)
    return int(session.run(None, {session.get_inputs()[0].name: _prepared(picture)[None]})[0].argmax())


def tuned_script(files, cores, network):
    """A process for each core: a reduced decode, and ONNX Runtime on the file from `export_efficientnet`."""
    grade = partial(_grade_quickly, network)
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        list(pool.map(grade, files[: 20 * cores]))
        began = time.monotonic()
        list(pool.map(grade, files))
        return len(files) / (time.monotonic() - began)
