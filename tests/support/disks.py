"""Small disks of a test's own, which can be filled or lose their power. Mounting them takes root on Linux."""

import errno
import shutil
import subprocess
from contextlib import contextmanager

import pytest


@contextmanager
def _mounted(folder, *arguments):
    folder.mkdir()
    if not shutil.which("mount") or subprocess.run(["mount", *arguments, folder], capture_output=True).returncode:
        pytest.skip("this user cannot mount a disk")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def small_disk(folder, megabytes):
    return _mounted(folder, "-t", "tmpfs", "-o", f"size={megabytes}m", "retinaq-test")


def new_image(path, megabytes):
    """A file that holds an empty ext4 file system."""
    if not shutil.which("mkfs.ext4"):
        pytest.skip("there is no mkfs.ext4")
    subprocess.run(
        ["mkfs.ext4", "-q", "-E", "lazy_itable_init=0", path, f"{megabytes}M"], check=True, capture_output=True
    )
    return path


def image_disk(image, folder):
    """What is not synced stays in the kernel's cache, out of the image. So a copy of it is the disk after a cut."""
    return _mounted(folder, "-o", "loop,commit=600", image)


def fill(path):
    """Grow this file until its disk has not one byte left."""
    with path.open("ab", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
