import io

import numpy as np
import pytest
from PIL import Image

from tests.support.photograph_files import dicom, retina, saved


@pytest.mark.parametrize("save", [lambda rgb: saved(rgb, "TIFF"), dicom], ids=["TIFF", "DICOM"])
def test_an_original_that_no_browser_shows_comes_as_the_same_pixels(clinic, save):
    pixels = retina(300, 200)
    [job] = clinic.camp().post([("file", ("P1_left", save(pixels)))]).json()["jobs"]
    answer = clinic.admin.get(f"/photographs/{job['id']}/original")
    assert answer.headers["Content-Type"] == "image/png"
    assert np.array_equal(Image.open(io.BytesIO(answer.content)), pixels)
    assert clinic.admin.get(f"/photographs/{job['id']}/preview.jpg").status_code == 404
