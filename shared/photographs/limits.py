"""The largest input that is accepted. Every figure is well above what a fundus camera or a camp produces."""

MAX_FILE_BYTES = 256 * 2**20
MAX_PIXELS = 120_000_000
MAX_ARCHIVE_ENTRIES = 100_000
MAX_UNPACKED_BYTES = 200 * 2**30


class UnreadablePhotograph(Exception):
    """The file cannot be graded through no fault of ours. `str()` gives the reason in plain words."""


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
