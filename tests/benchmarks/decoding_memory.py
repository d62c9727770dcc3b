"""The peak memory of a worker and of a web process, for the largest file that each encoding allows.

Arguments name the encodings to try, if not all.
"""

import io
import sys
import tempfile
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pyvips
import tifffile
from pydicom import uid

from retinaq.shared.photographs import read_header
from tests.shared.photographs.test_dicom import holding, jpeg_2000
from tests.support.large_pictures import deep_png, peak_memory
from tests.support.photograph_files import retina, saved


def eye(megapixels, noise=0):
    side = int((megapixels * 1e6) ** 0.5)
    pixels = cv2.resize(retina(), (side, side))
    return cv2.add(pixels, np.random.default_rng(0).integers(0, noise, pixels.shape, np.uint8)) if noise else pixels


def deep(megapixels):
    return eye(megapixels).astype(np.uint16) * 16


def tiff(samples, **options):
    tifffile.imwrite(buffer := io.BytesIO(), samples, compression="zlib", compressionargs={"level": 1}, **options)
    return buffer.getvalue()


def dicom(samples, encode, *header):
    return holding(encode(samples), *header, Rows=len(samples), Columns=len(samples))


FILES = {
    "PNG, 16 bits": lambda: deep_png(10954, 10954),
    "PNG, noisy": lambda: saved(eye(120, noise=12), "PNG", compress_level=2),
    "PNG, 16 bits, interlaced": lambda: pyvips.Image.new_from_array(deep(90), interpretation="rgb16").pngsave_buffer(
        interlace=True, compression=1
    ),
    "TIFF, 12 bits in one strip": lambda: tiff(deep(120), rowsperstrip=20_000),
    "TIFF, 12 bits in planes": lambda: tiff(
        np.moveaxis(deep(56), 2, 0), rowsperstrip=20_000, photometric="rgb", planarconfig="separate"
    ),
    "BMP": lambda: saved(eye(88), "BMP"),
    "JPEG, progressive": lambda: saved(eye(108), progressive=True, subsampling=0),
    "WebP": lambda: saved(eye(120), "WEBP", method=0),
    "WebP, lossless": lambda: saved(eye(68), "WEBP", lossless=True, method=0, quality=0),
    "DICOM, uncompressed": lambda: dicom(eye(88), np.ndarray.tobytes),
    "DICOM, JPEG-LS": lambda: dicom(eye(120), imagecodecs.jpegls_encode, uid.JPEGLSLossless),
    "DICOM, JPEG 2000": lambda: dicom(eye(40), lambda rgb: jpeg_2000(rgb, 8), uid.JPEG2000Lossless, "YBR_RCT"),
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "photograph")
        for name, make in FILES.items():
            if len(sys.argv) > 1 and name not in sys.argv:
                continue
            path.write_bytes(make())
            with path.open("rb") as file:
                header = read_header(file)
            size = f"{header.width * header.height / 1e6:.0f} megapixels, {path.stat().st_size / 1e6:.0f} MB"
            peaks = ["{}: {} MB".format(*peak_memory(use, path)) for use in ("grade", "view")]
            print(name, size, *peaks, sep="; ", flush=True)
