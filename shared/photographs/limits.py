"""The largest input that is accepted. Every figure is well above what a fundus camera or a camp produces."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from retinaq.shared.photographs.header import Subject

MAX_FILE_BYTES = 256 * 2**20
MAX_PIXELS = 120_000_000
MAX_SIDE = 20_000
MAX_DECODING_BYTES = 640 * 2**20  # with the file itself; a worker needs some 300 MB besides
MAX_ARCHIVE_ENTRIES = 100_000
MAX_UNPACKED_BYTES = 200 * 2**30


class UnreadablePhotograph(Exception):
    """The file cannot be graded through no fault of ours. `str()` gives the reason in plain words."""

    # What a DICOM file said before it was refused, so that its patient does not vanish with it.
    subject: "Subject | None" = None
    camera: str | None = None


def check_file_size(size: int) -> None:
    if size == 0:
        raise UnreadablePhotograph("the file is empty")
    if size > MAX_FILE_BYTES:
        raise UnreadablePhotograph(f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MB")


def check_dimensions(width: int, height: int) -> None:
    if min(width, height) <= 0:
        raise UnreadablePhotograph("the file holds no picture")
    if width * height > MAX_PIXELS:
        raise UnreadablePhotograph(
            f"the picture is {width} x {height} pixels, more than the limit of {MAX_PIXELS // 10**6} megapixels"
        )
    if max(width, height) > MAX_SIDE:
        raise UnreadablePhotograph(f"the picture is {width} x {height} pixels, and a side may have {MAX_SIDE:,}")


def check_memory(needed: int) -> None:
    if needed > MAX_DECODING_BYTES:
        raise UnreadablePhotograph(
            "the picture is too large for its encoding, which can only be unpacked whole: "
            "export it as an ordinary JPEG or PNG"
        )
