"""Pictures at the limits, and the memory that a process needs for one."""

import io
import os
import resource
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np

from tests.support.photograph_files import retina


def deep_png(width, height):
    """A retina in 16 bits, written without ever being held whole."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = (cv2.resize(retina(), (width, 512)).astype(np.uint16) * 257).astype(">u2")
    repeated, packer, data, last = b"\x02" + bytes(6 * width), zlib.compressobj(1), io.BytesIO(), None
    for row in np.arange(height) * len(rows) // height:
        data.write(packer.compress(repeated if row == last else b"\x00" + rows[row].tobytes()))
        last = row
    header = struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0)
    pixels = data.getvalue() + packer.flush()
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def peak_memory(use, path):
    """The outcome, and the most megabytes that a new process held, when it is to "grade" or to "view" the file."""
    command = [sys.executable, "-m", __name__, use, path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    outcome, megabytes = done.stdout.split()
    return outcome, int(megabytes)


def _grade(path):
    from retinaq.workers.pipeline import Pipeline
    from retinaq.workers.tasks import worker  # noqa: F401 (a worker holds these modules too)

    pipeline = Pipeline()
    pipeline.warm_up()
    return pipeline.assess(path.read_bytes()).assessment.status


def _view(path):
    from retinaq.services.web import server  # noqa: F401 (a web process holds these modules too)
    from retinaq.shared.photographs.viewing import for_browser

    return for_browser(path.read_bytes())[1]


def _peak_megabytes():
    """Linux's `getrusage` starts from the parent's size, so its own record is asked first."""
    if (status := Path(f"/proc/{os.getpid()}/status")).exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 // 10**6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 10**6


if __name__ == "__main__":
    print({"grade": _grade, "view": _view}[sys.argv[1]](Path(sys.argv[2])), _peak_megabytes())
