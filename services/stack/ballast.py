"""A file that takes up room while there is plenty, and gives it back when something else has filled the disk.

Signing in, saving a reading and starting the servers each write a little, and must go on however full the disk is.
"""

import os
import shutil
from pathlib import Path

_LARGEST = 32 << 20
_SHARES = 8
_SHARES_FOR_STARTING = 2  # never given up by a running stack, since whatever filled the disk may take them too


class Ballast:
    def __init__(self, path: Path) -> None:
        self._path = path

    def make_room(self, *, starting: bool = False) -> None:
        """Give back one share, if the disk has next to nothing left."""
        share = self._share()
        kept = 0 if starting else _SHARES_FOR_STARTING * share
        if shutil.disk_usage(self._path.parent).free < share // 2 and self._size() > kept:
            os.truncate(self._path, max(self._size() - share, kept))

    def refill(self) -> None:
        share = self._share()
        while self._size() < _SHARES * share and shutil.disk_usage(self._path.parent).free > 2 * _SHARES * share:
            with self._path.open("ab") as file:
                file.write(os.urandom(share))  # zeros take no room on a disk that compresses

    def _share(self) -> int:
        return min(_LARGEST, shutil.disk_usage(self._path.parent).total // 8) // _SHARES

    def _size(self) -> int:
        return self._path.stat().st_size if self._path.exists() else 0
