"""An original in a form that a browser can show."""

import io
import threading

from retinaq.shared.photographs.header import Format, read_header

_FULL_SIZE = 1 << 30
_converting = threading.Lock()  # a large original takes hundreds of megabytes


def for_browser(data: bytes) -> tuple[list[bytes], str]:
    """The blocks of a file, and its media type: a JPEG as it is, and anything else as an upright PNG."""
    if read_header(io.BytesIO(data)).format is Format.JPEG:
        return [data], "image/jpeg"
    from retinaq.shared.photographs.decoding import decode
    from retinaq.shared.photographs.streaming import png_blocks

    with _converting:
        pixels = decode(data, _FULL_SIZE).pixels
        del data  # it may be as large as the PNG that is about to be made
        return png_blocks(pixels), "image/png"
