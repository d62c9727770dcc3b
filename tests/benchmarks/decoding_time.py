"""What decoding costs when one photograph is saved in each way: `python -m tests.benchmarks.decoding_time FILE`."""

import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import typer
from PIL import Image
from pydicom import uid

from retinaq.shared.photographs import decode
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE
from tests.benchmarks.decoding_memory import tiff
from tests.shared.photographs.test_dicom import holding
from tests.support.photograph_files import saved


def encodings(picture):
    rgb, size = np.asarray(picture), {"Rows": picture.height, "Columns": picture.width}
    yield "JPEG", (jpeg := saved(rgb, quality=90))
    yield "JPEG in DICOM", holding(jpeg, uid.JPEGBaseline8Bit, "YBR_FULL_422", **size)
    yield "Progressive JPEG", saved(rgb, quality=90, progressive=True)
    for kind in ("TIFF", "BMP", "PPM", "PNG"):
        yield kind, saved(rgb, kind)
    yield "DICOM in RGB", holding(rgb.tobytes(), **size)
    yield "DICOM in YBR", holding(picture.convert("YCbCr").tobytes(), uid.ExplicitVRLittleEndian, "YBR_FULL", **size)
    yield "TIFF with LZW", saved(rgb, "TIFF", compression="tiff_lzw")
    yield "Lossless WebP", saved(rgb, "WEBP", lossless=True, method=0)
    yield "Deflated TIFF of 16 bits", tiff(rgb.astype(np.uint16) * 257)
    yield "Deflated TIFF of 12 bits in 16", tiff(rgb.astype(np.uint16) * 16)


def main(photograph: Path):
    for name, data in encodings(Image.open(photograph).convert("RGB")):
        seconds = timeit.repeat(partial(decode, data, FIELD_SIDE), timer=time.process_time, number=1, repeat=3)
        print(f"{name}: {1000 * min(seconds):.0f} ms", flush=True)


if __name__ == "__main__":
    typer.run(main)
