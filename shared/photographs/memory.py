"""What decoding a file will hold in memory, as told by its header."""

from typing import Any

from PIL import ExifTags, Image

_LARGEST_FOR_PILLOW = 30_000_000  # pixels
_PNG_BIT_DEPTH_OFFSET = 24
_PLANAR = 2


def is_streamed(picture: Image.Image, start: bytes) -> bool:
    """Whether libvips is to decode it. Pillow holds a picture whole, and keeps only the high byte of 16-bit colour."""
    if picture.format not in ("PNG", "TIFF") or picture.mode not in ("RGB", "RGBA", "RGBX"):
        return False
    return _sample_bytes(picture, start) == 2 or picture.width * picture.height > _LARGEST_FOR_PILLOW


def picture_memory(picture: Image.Image, start: bytes, file_size: int) -> int:
    """With the file itself, of which `start` is the first bytes."""
    packed_strip = min(max(_tags(picture).get(ExifTags.Base.StripByteCounts, (0,))), file_size)
    return int(file_size + packed_strip + picture.width * picture.height * _bytes_a_pixel(picture, start))


def _bytes_a_pixel(picture: Image.Image, start: bytes) -> float:
    if picture.format in ("JPEG", "MPO"):
        return _coefficients(picture) if picture.info.get("progressive") else 0
    if picture.format == "WEBP":
        return 4 if start[12:16] == b"VP8 " else 9  # lossless pixels and alpha each have a buffer of their own
    stored = (4 if picture.mode == "RGBX" else len(picture.getbands())) * _sample_bytes(picture, start)
    held = 0 if is_streamed(picture, start) else 1 if picture.mode in ("1", "L", "P") else 4
    if picture.format == "PNG":
        return max(stored, held) if picture.info.get("interlace") else held
    if picture.format == "TIFF":
        return held + stored * _share_unpacked_at_once(picture, streamed=not held)
    return held


def _sample_bytes(picture: Image.Image, start: bytes) -> int:
    if picture.format == "PNG":
        return 2 if start[_PNG_BIT_DEPTH_OFFSET] == 16 else 1
    bits = _tags(picture).get(ExifTags.Base.BitsPerSample, (8,))
    return max(1, int(max(bits)) // 8)


def _coefficients(picture: Any) -> float:
    """A progressive JPEG keeps two bytes for each sample until its last scan."""
    blocks = [across * down for _, across, down, _ in picture.layer]
    return float(2 * sum(blocks) / max(blocks))


def _share_unpacked_at_once(picture: Image.Image, *, streamed: bool) -> float:
    tags = _tags(picture)
    tiled = ExifTags.Base.TileLength in tags
    if streamed and not tiled and tags.get(ExifTags.Base.PlanarConfiguration) != _PLANAR:
        return 0  # libvips reads a tall strip line by line
    strip_rows = min(tags.get(ExifTags.Base.RowsPerStrip, picture.height), picture.height)
    rows = tags.get(ExifTags.Base.TileLength, strip_rows)
    width = max(tags.get(ExifTags.Base.TileWidth, 0), picture.width)
    copies = 1 if not streamed else 3 if tiled else 1.4  # rows of tiles in its cache, or one plane beside the others
    return float(copies * rows * width / (picture.width * picture.height))


def _tags(picture: Image.Image) -> Any:
    return getattr(picture, "tag_v2", {})
