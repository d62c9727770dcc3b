"""The data set of a DICOM ophthalmic photograph."""

import io
import zlib
from typing import IO

import pydicom
from pydicom import uid
from pydicom.filereader import read_dataset

from retinaq.shared.photographs.limits import UnreadablePhotograph

# pydicom's warnings about untidy values quote them, which would put patients' details in the log.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE

_META_BYTES = 4096
_META_LENGTH = slice(140, 144)  # after the preamble, the prefix and the first element's tag
_PARTICULARS_BYTES = 1 << 20
_CODED = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes, uid.RLELossless)
_NATIVE = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian)
READABLE_SYNTAXES = (*_NATIVE, *_CODED)
_ONE_SAMPLE = ("MONOCHROME1", "MONOCHROME2", "PALETTE COLOR")
_COLOURS = ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT")


def read(stream: IO[bytes], pixels: bool) -> pydicom.Dataset:
    start = stream.read(_META_BYTES)
    if uid.DeflatedExplicitVRLittleEndian.encode() in start:
        stream.seek(_META_LENGTH.stop + int.from_bytes(start[_META_LENGTH], "little"))
        return _start_of_deflated(stream)
    stream.seek(0)
    dataset = pydicom.dcmread(stream, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, _ = dataset.original_encoding
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    return dataset


def require_photograph(dataset: pydicom.Dataset) -> None:
    """Exactly one picture, in an encoding that can be decoded here."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in READABLE_SYNTAXES:
        raise unsupported(syntax.name)
    if "Rows" not in dataset or "Columns" not in dataset:
        raise UnreadablePhotograph("the DICOM file holds no picture: it is a report, an index or cut short")
    if (frames := int(dataset.get("NumberOfFrames") or 1)) > 1:
        raise UnreadablePhotograph(f"the DICOM file holds {frames} frames, as a scan or video does, not one photograph")
    colours, samples = dataset.PhotometricInterpretation, dataset.SamplesPerPixel
    if syntax in (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit) and dataset.BitsAllocated == 8:
        return  # such a stream describes itself
    if colours not in (*_ONE_SAMPLE, *_COLOURS) or dataset.BitsAllocated not in (8, 16):
        known = colours if colours in (*_ONE_SAMPLE, *_COLOURS) else "an unusual colour space"
        raise unsupported(f"{known} in {int(dataset.BitsAllocated)} bits")
    if samples != (1 if colours in _ONE_SAMPLE else 3):
        raise disagreement(f"it says {colours}, but gives the samples in a pixel as {int(samples)}")


def decoding_bytes(dataset: pydicom.Dataset, file_size: int) -> int:
    """What decoding holds in memory, with the copies that pydicom makes of the file's pixels."""
    syntax = dataset.file_meta.TransferSyntaxUID
    samples = int(dataset.Rows * dataset.Columns * dataset.SamplesPerPixel)
    decoded = samples * int(dataset.BitsAllocated) // 8
    if syntax in _NATIVE:
        return 2 * file_size + (decoded if dataset.PhotometricInterpretation == "YBR_FULL_422" else 0)
    if syntax in uid.JPEG2000TransferSyntaxes:
        return 4 * file_size + decoded + 4 * samples  # OpenJPEG works in 32 bits
    if syntax == uid.RLELossless:
        return 4 * file_size + 3 * decoded
    return 3 * file_size + (0 if syntax == uid.JPEGBaseline8Bit else decoded)


def unsupported(encoding: str) -> UnreadablePhotograph:
    return UnreadablePhotograph(f"the DICOM encoding ({encoding}) cannot be read: export it uncompressed or as JPEG")


def disagreement(how: str) -> UnreadablePhotograph:
    advice = "export the photograph as a JPEG file, and tell the maker of the camera's software"
    return UnreadablePhotograph(f"the DICOM header and its pixels disagree ({how}): {advice}")


def _start_of_deflated(stream: IO[bytes]) -> pydicom.Dataset:
    """Enough to say whose it is. pydicom would inflate it whole, before any limit could be checked."""
    start = zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(_PARTICULARS_BYTES), _PARTICULARS_BYTES)
    dataset = read_dataset(io.BytesIO(start), False, True, stop_when=lambda tag, *_: tag.group > 0x20)
    dataset.file_meta = pydicom.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    return dataset
