"""One picture saved in each way that cameras and their software save it."""

import io
from functools import cache

import cv2
import numpy as np
import skimage.data
from PIL import ExifTags, Image
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space


@cache
def retina(width=512, height=512):
    """RGB pixels of a healthy left eye."""
    return cv2.resize(skimage.data.retina(), (width, height), interpolation=cv2.INTER_AREA)


def saved(rgb, kind="JPEG", **options):
    buffer = io.BytesIO()
    Image.fromarray(rgb).save(buffer, kind, **options)
    return buffer.getvalue()


def numbered_jpeg(number, side=512):
    """Equal pixels in files whose bytes all differ."""
    return saved(retina(side, side), quality=90, comment=str(number))


def exif(**tags):
    block = Image.Exif()
    for name, value in tags.items():
        block[ExifTags.Base[name]] = value
    return block


def sixteen_bit(rgb, extension, scale=257):
    return cv2.imencode(extension, rgb[..., ::-1].astype(np.uint16) * scale)[1].tobytes()


def dicom(rgb, photometric="RGB", jpeg=None, syntax=None, preamble=True, **attributes):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.SpecificCharacterSet = "ISO_IR 192"
    dataset.SOPClassUID = uid.OphthalmicPhotography8BitImageStorage
    dataset.SOPInstanceUID = uid.generate_uid(entropy_srcs=[repr(attributes)])
    dataset.Modality = "OP"
    samples = convert_color_space(rgb, "RGB", "YBR_FULL") if photometric == "YBR_FULL" else rgb
    dataset.set_pixel_data(samples, "RGB", 8, generate_instance_uid=False)
    dataset.PhotometricInterpretation = photometric
    if jpeg:
        dataset.PixelData = encapsulate([jpeg])
        dataset.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
    elif syntax:
        dataset.file_meta.TransferSyntaxUID = syntax
    dataset.update(attributes)
    buffer = io.BytesIO()
    if not preamble:
        del dataset.file_meta
    dataset.save_as(buffer, enforce_file_format=preamble, **({} if preamble else {"implicit_vr": True}))
    return buffer.getvalue()


def _rgb_jpeg_without_markers(rgb):
    """As DICOM writers make it: neither an Adobe marker nor component names say that it is RGB."""
    data = saved(rgb, quality=95, keep_rgb=True)
    adobe = data.index(b"\xff\xee")
    data = data[:adobe] + data[adobe + 16 :]
    data = data.replace(b"R\x11\x00G\x11\x00B\x11\x00", b"\x01\x11\x00\x02\x11\x00\x03\x11\x00", 1)
    return data.replace(b"R\x00G\x00B\x00", b"\x01\x00\x02\x00\x03\x00", 1)


FORMATS = {
    "baseline.jpg": lambda rgb: saved(rgb, quality=95),
    "progressive.jpg": lambda rgb: saved(rgb, quality=95, progressive=True),
    "rotated.jpg": lambda rgb: saved(np.rot90(rgb), quality=95, exif=exif(Orientation=6)),
    "plain.png": lambda rgb: saved(rgb, "PNG", compress_level=1),
    "alpha.png": lambda rgb: saved(np.dstack([rgb, np.full_like(rgb[..., 0], 255)]), "PNG", compress_level=1),
    "deep.png": lambda rgb: sixteen_bit(rgb, ".png"),
    "plain.tif": lambda rgb: saved(rgb, "TIFF"),
    "lzw.tif": lambda rgb: saved(rgb, "TIFF", compression="tiff_lzw"),
    "deep.tif": lambda rgb: sixteen_bit(rgb, ".tif"),
    "twelve-bit.tif": lambda rgb: sixteen_bit(rgb, ".tif", scale=16),
    "plain.bmp": lambda rgb: saved(rgb, "BMP"),
    "plain.ppm": lambda rgb: saved(rgb, "PPM"),
    "lossless.webp": lambda rgb: saved(rgb, "WEBP", lossless=True, method=0),
    "rgb.dcm": dicom,
    "ybr.dcm": lambda rgb: dicom(rgb, "YBR_FULL"),
    "rle.dcm": lambda rgb: dicom(rgb, syntax=uid.RLELossless),
    "no-preamble.dcm": lambda rgb: dicom(rgb, preamble=False),
    "jpeg.dcm": lambda rgb: dicom(rgb, "YBR_FULL_422", jpeg=saved(rgb, quality=95, subsampling=1)),
    "rgb-jpeg.dcm": lambda rgb: dicom(rgb, jpeg=_rgb_jpeg_without_markers(rgb)),
}
