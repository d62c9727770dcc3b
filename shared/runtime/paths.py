"""Telling a file that is absent from one that cannot be reached."""

from pathlib import Path


def is_there(path: Path) -> bool:
    """Raises OSError for a fault of the disk or a lack of permission, which `Path.exists` would take for absence."""
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True
