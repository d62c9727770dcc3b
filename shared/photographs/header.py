"""What a file says about itself, read without decoding a pixel."""

import io
import mmap
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import IO, TYPE_CHECKING

from PIL import ExifTags, Image, UnidentifiedImageError

from retinaq.shared.domain import Laterality
from retinaq.shared.photographs.limits import UnreadablePhotograph, check_dimensions, check_file_size, check_memory
from retinaq.shared.photographs.memory import picture_memory
from retinaq.shared.register import programme_ids

if TYPE_CHECKING:
    from pydicom import Dataset

Image.MAX_IMAGE_PIXELS = None  # check_dimensions takes its place, with a reason that a photographer can read


class Format(StrEnum):
    JPEG = "JPEG"
    PNG = "PNG"
    TIFF = "TIFF"
    BMP = "BMP"
    PPM = "PPM"
    WEBP = "WebP"
    DICOM = "DICOM"


# DICOM comes first, because its 128-byte preamble may itself be a TIFF header.
_SIGNATURES = {
    Format.DICOM: rb".{128}DICM|[\x02\x08]\x00[\x00-\x20]\x00(?:UL|CS|UI|OB|[\x01-\x40]\x00\x00\x00)",
    Format.JPEG: rb"\xff\xd8\xff",
    Format.PNG: rb"\x89PNG\r\n\x1a\n",
    Format.TIFF: rb"II[*+]\x00|MM\x00[*+]",
    Format.BMP: rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00",
    Format.PPM: rb"P[2356]\s+[#\d]",
    Format.WEBP: rb"RIFF.{4}WEBP",
}
_OTHER_KINDS = {
    rb"%PDF": "this is a PDF document, not a photograph: export the photograph itself from the camera's software",
    rb"PK\x03\x04": "this is an archive or an office document, not a photograph",
    rb".{4}ftyp": "this is a video or a HEIC or AVIF picture: export the photograph as JPEG",
}
_MOST_PAGES = 16
_NO_MEMORY = re.compile(r"(insufficient|out of|not enough) memory|bad_alloc|cannot allocate", re.IGNORECASE)
_UID = re.compile(r"[0-9][0-9.]{0,63}")
_STRIPS_BYTES = 128 << 20
_NOBODY = re.compile(r"|anon(ymous|ymi[sz]ed)?|unknown|no ?id|none", re.IGNORECASE)  # IDs that many patients share


@dataclass(frozen=True)
class Subject:
    """Whose eye a DICOM file says it shows, and when."""

    patient: str | None = None
    name: str | None = None
    birth_date: date | None = None
    sex: str | None = None
    eye: Laterality | None = None
    captured_on: date | None = None
    programme_id: str | None = None


@dataclass(frozen=True)
class Origin:
    """Where a DICOM file belongs in a hospital's archive."""

    study_uid: str | None = None
    accession: str | None = None
    instance_uid: str | None = None


@dataclass(frozen=True)
class Header:
    """`width` and `height` are as stored, before the EXIF `orientation` (1 to 8) is applied."""

    format: Format
    width: int
    height: int
    orientation: int = 1
    camera: str | None = None
    subject: Subject = field(default_factory=Subject)
    memory: int = 0  # the bytes that decoding holds at once, with the file and without the result
    serial: str = ""  # the camera's
    origin: Origin = field(default_factory=Origin)


def read_header(stream: IO[bytes]) -> Header:
    """Tell the format from the content and check the limits. The stream is left at its start."""
    check_file_size(size := stream.seek(0, io.SEEK_END))
    stream.seek(0)
    kind = _sniff(start := stream.read(132))
    stream.seek(0)
    with damage_as_unreadable(kind):
        header = _dicom_header(stream, size) if kind is Format.DICOM else _picture_header(stream, kind, start, size)
    stream.seek(0)
    return header


@contextmanager
def damage_as_unreadable(kind: Format, memory: int = 0) -> Iterator[None]:
    """Parsers of damaged files raise nearly every kind of exception; only running out of memory is our fault.

    Decoders report that in their own ways, some as mere failure, so we also try for the `memory` that they needed.
    """
    try:
        yield
    except (UnreadablePhotograph, MemoryError, ImportError):
        raise
    except Exception as error:
        if _NO_MEMORY.search(str(error)) or not _can_have(memory + _STRIPS_BYTES):
            raise MemoryError from error
        raise UnreadablePhotograph(f"the {kind} file is truncated or corrupt: copy it from the camera again") from error


def _can_have(memory: int) -> bool:
    try:
        mmap.mmap(-1, memory, flags=mmap.MAP_PRIVATE).close()
    except OSError:
        return False
    return True


def _sniff(start: bytes) -> Format:
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            return kind
    for signature, reason in _OTHER_KINDS.items():
        if re.match(signature, start, re.DOTALL):
            raise UnreadablePhotograph(reason)
    raise UnreadablePhotograph(f"not a photograph in a format that can be read ({', '.join(Format)})")


def _picture_header(stream: IO[bytes], kind: Format, start: bytes, size: int) -> Header:
    try:
        picture = Image.open(stream, formats=[kind.upper()])
    except UnidentifiedImageError:
        if kind is Format.JPEG:
            _check_ordinary_jpeg(stream)
        raise
    width, height = picture.size
    check_dimensions(width, height)
    check_memory(memory := picture_memory(picture, start, size))
    tags: dict[int, object] = {}
    # A PNG without tags ahead of its pixels would be decoded whole in the search for them.
    if kind is not Format.PNG or "exif" in picture.info:
        with suppress(Exception):  # damaged tags do not damage the photograph
            tags = dict(exif := picture.getexif())
            tags = exif.get_ifd(ExifTags.IFD.Exif) | tags
    orientation = tags.get(ExifTags.Base.Orientation)
    if kind is Format.TIFF:
        orientation = 1  # its readers turn it upright themselves
        _check_single_page(picture)
    return Header(
        kind,
        width,
        height,
        orientation if isinstance(orientation, int) and 1 <= orientation <= 8 else 1,
        _camera(tags.get(ExifTags.Base.Make), tags.get(ExifTags.Base.Model)),
        memory=memory,
        serial=_printable(tags.get(ExifTags.Base.BodySerialNumber) or tags.get(ExifTags.Base.CameraSerialNumber)),
    )


def _check_ordinary_jpeg(stream: IO[bytes]) -> None:
    from retinaq.shared.photographs.jpeg import read_frame

    stream.seek(0)
    frame = read_frame(stream.read(1 << 20))
    if frame.is_jpeg_ls or frame.bits in (12, 16):
        coding = "JPEG-LS" if frame.is_jpeg_ls else f"{frame.bits}-bit JPEG"
        raise UnreadablePhotograph(f"{coding} can be read only inside DICOM: export it so, or as ordinary JPEG or PNG")


def _check_single_page(picture: Image.Image) -> None:
    """Smaller pages are thumbnails. Any other page is a photograph that would go unread."""
    area = picture.width * picture.height
    for page in range(1, _MOST_PAGES):
        try:
            picture.seek(page)
        except EOFError:
            return
        if 2 * picture.width * picture.height > area:
            raise UnreadablePhotograph("the TIFF file holds several pictures: export each photograph as its own file")


def _dicom_header(stream: IO[bytes], size: int) -> Header:
    from retinaq.shared.photographs import dicom  # pydicom takes a fifth of a second to import

    dataset = dicom.read(stream, pixels=False)
    camera = _camera(dataset.get("Manufacturer"), dataset.get("ManufacturerModelName"))
    subject = _subject(dataset)
    try:
        with damage_as_unreadable(Format.DICOM):
            dicom.require_photograph(dataset)
            check_dimensions(width := int(dataset.Columns), height := int(dataset.Rows))
            check_memory(memory := dicom.decoding_bytes(dataset, size))
    except UnreadablePhotograph as error:
        error.subject, error.camera = subject, camera
        raise
    serial = _printable(dataset.get("DeviceSerialNumber"))
    origin = _origin(dataset)
    return Header(Format.DICOM, width, height, 1, camera, subject, memory=memory, serial=serial, origin=origin)


def _origin(dataset: "Dataset") -> Origin:
    def uid(keyword: str) -> str | None:
        given = _printable(dataset.get(keyword))
        return given if _UID.fullmatch(given) else None

    return Origin(uid("StudyInstanceUID"), _printable(dataset.get("AccessionNumber")) or None, uid("SOPInstanceUID"))


def _subject(dataset: "Dataset") -> Subject:
    def text(*keywords: str) -> str:
        return next(filter(None, (_printable(dataset.get(keyword)) for keyword in keywords)), "")

    def day(*keywords: str) -> date | None:
        """The first that gives a whole date. A date-time may stop at its year or its month."""
        for keyword in keywords:
            if digits := re.match(r"(\d{4})([.-]?)(\d\d)\2(\d\d)", text(keyword)):
                with suppress(ValueError):
                    return date(int(digits[1]), int(digits[3]), int(digits[4]))
        return None

    # A name may be given in letters, in ideographs and by sound, and any of the three may be empty.
    written = next((group for group in text("PatientName").split("=") if group.strip("^ ")), "")
    family, given, middle, *_ = [*written.split("^"), "", ""]
    family_first = bool(family) and unicodedata.east_asian_width(family[0]) == "W"  # Chinese, Japanese and Korean
    in_order = (family, given, middle) if family_first else (given, middle, family)
    return Subject(
        patient=None if _NOBODY.fullmatch(text("PatientID")) else text("PatientID"),
        name=" ".join(" ".join(in_order).split()) or None,
        birth_date=day("PatientBirthDate"),
        sex={"F": "female", "M": "male", "O": "other"}.get(text("PatientSex").upper()),
        eye={"L": Laterality.LEFT, "R": Laterality.RIGHT}.get(text("ImageLaterality", "Laterality").upper()),
        captured_on=day("AcquisitionDateTime", "AcquisitionDate", "ContentDate", "StudyDate"),
        programme_id=_programme_id(dataset),
    )


def _programme_id(dataset: "Dataset") -> str | None:
    def issued(item: "Dataset") -> tuple[str, str]:
        return _printable(item.get("PatientID")), _printable(item.get("IssuerOfPatientID"))

    try:
        retired = dataset.get("OtherPatientIDs") or []
        others = [(_printable(number), "") for number in ([retired] if isinstance(retired, str) else retired)]
        others += map(issued, dataset.get("OtherPatientIDsSequence") or [])
    except Exception:  # pydicom parses a sequence only now, and a damaged one must not cost the photograph
        return None
    return programme_ids.among(issued(dataset), others)


def _camera(make: object, model: object) -> str | None:
    make, model = _printable(make), _printable(model)
    return (model if model.casefold().startswith(make.casefold()) else f"{make} {model}").strip() or None


def _printable(value: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "", str(value or ""))[:100].strip()
