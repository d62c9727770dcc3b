"""PNG and TIFF through libvips, which keeps all 16 bits and decodes no more than the strip in hand."""

import logging
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyvips

from retinaq.shared.photographs.strips import Pixels, Samples, Strips, strip_rows

pyvips.cache_set_max(0)  # or it would keep each file that it has opened
logging.getLogger("pyvips").setLevel(logging.CRITICAL)  # its warnings quote a file's tags
_SAMPLE_TYPES = {"uchar": np.uint8, "ushort": np.uint16}


def streamed_strips(data: bytes, *, alpha: bool) -> Strips:
    """As stored, whatever its tags say of its orientation."""
    # By its own limit libvips would call a TIFF corrupt for a strip of over 50 MB. Ours were checked with the header.
    is_png = data.startswith(b"\x89PNG")
    load = pyvips.Image.pngload_source if is_png else partial(pyvips.Image.tiffload_source, unlimited=True)

    def strips() -> Iterator[Samples]:
        source = pyvips.Source.new_from_memory(data)
        picture = load(source, access="sequential", fail_on="error")
        region = pyvips.Region.new(picture)
        for top, bottom in strip_rows(picture.width, picture.height):
            fetched = region.fetch(0, top, picture.width, bottom - top)
            samples: Samples = np.frombuffer(fetched, _SAMPLE_TYPES[picture.format])
            strip = samples.reshape(bottom - top, picture.width, picture.bands)
            yield strip[..., 0] if picture.bands == 1 else strip[..., : 4 if alpha else 3]

    return strips


def png_blocks(pixels: Pixels) -> list[bytes]:
    """BGR pixels as a PNG file. It is left in blocks, since joining them would hold it twice."""
    height, width, _ = pixels.shape
    blue, green, red = pyvips.Image.new_from_memory(pixels.data, width, height, 3, "uchar").bandsplit()
    blocks: list[bytes] = []

    def keep(block: memoryview) -> int:
        blocks.append(bytes(block))
        return len(block)

    target = pyvips.TargetCustom()
    target.on_write(keep)
    red.bandjoin([green, blue]).copy(interpretation="srgb").pngsave_target(target, compression=1, filter="sub")
    return blocks
