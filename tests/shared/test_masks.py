import io

import numpy as np
import pytest
from PIL import Image

from retinaq.shared.masks import as_png


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (37, 21)])
def test_another_library_reads_the_same_pixels_from_a_png(shape):
    mask = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    Image.open(io.BytesIO(as_png(mask))).verify()
    picture = Image.open(io.BytesIO(as_png(mask)))
    assert picture.mode == "L"
    assert np.array_equal(picture, mask)
