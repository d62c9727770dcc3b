"""DICOM ophthalmic photographs."""

from typing import IO

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.encaps import get_frame
from pydicom.pixels import apply_color_lut, get_decoder, pixel_array

from retinaq.shared.photographs.jpeg import marked_as_rgb
from retinaq.shared.photographs.limits import UnreadablePhotograph

# pydicom's warnings about untidy values quote them, which would put patients' details in the log.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE

_META_BYTES = 4096


def read(stream: IO[bytes], pixels: bool) -> pydicom.Dataset:
    """The data set of a file that holds exactly one picture, in an encoding that can be decoded here."""
    # pydicom inflates a deflated data set whole, before any limit could be checked.
    if uid.DeflatedExplicitVRLittleEndian.encode() in stream.read(_META_BYTES):
        raise _unsupported(uid.DeflatedExplicitVRLittleEndian)
    stream.seek(0)
    dataset = pydicom.dcmread(stream, stop_before_pixels=not pixels, force=True)
    if "Rows" not in dataset or "Columns" not in dataset:
        raise UnreadablePhotograph("the DICOM file holds no picture: it is a report, an index or cut short")
    if (frames := int(dataset.get("NumberOfFrames") or 1)) > 1:
        raise UnreadablePhotograph(f"the DICOM file holds {frames} frames, as a scan or video does, not one photograph")
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, _ = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in uid.JPEGTransferSyntaxes and not _has_decoder(syntax):
        raise _unsupported(syntax)
    return dataset


def embedded_jpeg(dataset: pydicom.Dataset) -> bytes | None:
    if dataset.file_meta.TransferSyntaxUID not in uid.JPEGTransferSyntaxes:
        return None
    frame = get_frame(dataset.PixelData, 0, number_of_frames=1)
    return marked_as_rgb(frame) if dataset.PhotometricInterpretation == "RGB" else frame


def rgb_samples(dataset: pydicom.Dataset) -> NDArray[np.uint8 | np.uint16]:
    """H x W x 3 RGB samples, or H x W for a grey picture."""
    samples = pixel_array(dataset)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        samples = apply_color_lut(samples, dataset)
    elif dataset.PhotometricInterpretation == "MONOCHROME1":
        samples = samples.max() - samples
    return samples if samples.dtype == np.uint8 else samples.clip(0).astype(np.uint16)


def _has_decoder(syntax: uid.UID) -> bool:
    try:
        return get_decoder(syntax).is_available
    except NotImplementedError:
        return False


def _unsupported(syntax: uid.UID) -> UnreadablePhotograph:
    return UnreadablePhotograph(f"the DICOM encoding ({syntax.name}) cannot be read: export it uncompressed or as JPEG")
