"""The largest files, and too little memory for them."""

import io
import struct
import subprocess
import sys
import tracemalloc

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from retinaq.shared.domain import Stage, Status
from retinaq.shared.photographs import UnreadablePhotograph, decode, memory, read_header, strips
from retinaq.workers.tasks.runner import Runner
from tests.support.jobs import admit, job, new_batch, new_jobs
from tests.support.large_pictures import deep_png, peak_memory
from tests.support.photograph_files import FORMATS, exif, retina, saved

RGB = retina(317, 237)


def test_120_megapixels_of_16_bits_are_graded_and_shown_in_under_a_gigabyte(tmp_path):
    (path := tmp_path / "large.png").write_bytes(deep_png(10954, 10954))
    (status, grading), (kind, viewing) = peak_memory("grade", path), peak_memory("view", path)
    assert (status, kind) == (Status.GRADED, "image/png")
    assert max(grading, viewing) < 1000


def test_an_uncompressed_file_is_not_held_twice():
    data = saved(retina(3000, 3000), "BMP")
    tracemalloc.start()
    try:
        decode(data, 300)
        assert tracemalloc.get_traced_memory()[1] < len(data) / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("min_side", [237, 59])
def test_a_large_file_is_decoded_to_the_same_pixels_as_a_small_one(monkeypatch, name, min_side):
    whole = decode(data := FORMATS[name](RGB), min_side).pixels
    monkeypatch.setattr(strips, "_STRIP_PIXELS", 5000)
    monkeypatch.setattr(memory, "_LARGEST_FOR_PILLOW", 0)
    assert np.array_equal(decode(data, min_side).pixels, whole)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_streamed_file_is_turned_upright(monkeypatch, orientation):
    monkeypatch.setattr(memory, "_LARGEST_FOR_PILLOW", 0)
    tagged = Image.fromarray(RGB)
    tagged.info["exif"] = exif(Orientation=orientation).tobytes()
    tifffile.imwrite(deep := io.BytesIO(), RGB.astype(np.uint16) * 257, extratags=[(274, "H", 1, orientation)])
    for data in (deep.getvalue(), saved(RGB, "PNG", exif=exif(Orientation=orientation))):
        assert np.array_equal(decode(data, 237).pixels[..., ::-1], np.asarray(ImageOps.exif_transpose(tagged)))


def test_the_brightest_strip_sets_the_depth_of_all(monkeypatch):
    monkeypatch.setattr(strips, "_STRIP_PIXELS", 5000)
    counts = RGB.astype(np.uint16) * 4 + 1
    counts[-1, -1] = 4095
    assert np.array_equal(decode(cv2.imencode(".png", counts)[1].tobytes(), 237).pixels, counts >> 4)


def test_a_tiff_may_be_one_large_strip():
    counts = np.random.default_rng(0).integers(0, 1 << 16, (3000, 3000, 3), np.uint16)
    tifffile.imwrite(file := io.BytesIO(), counts, compression="packbits", rowsperstrip=3000)
    assert np.array_equal(decode(file.getvalue(), 3000).pixels[..., ::-1], counts >> 8)


def test_an_encoding_that_would_not_fit_is_refused_unread():
    def progressive(subsampling):
        data = saved(RGB, progressive=True, subsampling=subsampling)
        frame = data.index(b"\xff\xc2")
        return io.BytesIO(data[: frame + 5] + struct.pack(">HH", 10_950, 10_950) + data[frame + 9 :])

    assert read_header(progressive("4:2:0")).width == 10_950
    with pytest.raises(UnreadablePhotograph, match="too large for its encoding"):
        read_header(progressive("4:4:4"))


CAPPED = """
import resource, sys, psutil
from pathlib import Path
from retinaq.shared.photographs import decode
small, large = (Path(path).read_bytes() for path in sys.argv[1:])
decode(small, 1)
resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + (24 << 20)] * 2)
decode(large, 500)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
@pytest.mark.parametrize("name", ["progressive.jpg", "deep.png", "lzw.tif", "lossless.webp"])
def test_a_lack_of_memory_is_not_called_damage(tmp_path, name):
    for side in (32, 3500):
        (tmp_path / str(side)).write_bytes(FORMATS[name](np.full((side, side, 3), 90, np.uint8)))
    command = [sys.executable, "-c", CAPPED, tmp_path / "32", tmp_path / "3500"]
    assert "MemoryError" in subprocess.run(command, capture_output=True, text=True).stderr.splitlines()[-1]


def test_a_lack_of_memory_fails_the_job_and_says_so(backend):
    def starved(*_):
        raise MemoryError

    [job_id] = new_jobs(backend, new_batch(backend), [b"a"])
    while tickets := admit(backend):
        Runner(backend, list(Stage), starved).run(tickets[0])
    ended = job(backend, job_id)
    assert (ended.status, ended.reason) == (Status.FAILED, "the worker ran out of memory in enhancement")
