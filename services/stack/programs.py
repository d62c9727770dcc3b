"""Finds a server program on PATH, or installs it once from conda-forge."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from retinaq.shared.errors import OperatorError
from retinaq.shared.runtime.settings import data_home


def find_program(name: str, package: str) -> Path:
    if found := shutil.which(name):
        return Path(found).absolute()
    prefix = data_home() / "retinaq-programs" / package
    complete = prefix / "installed"
    if not complete.exists():
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with prefix.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                _install_apart(name, package, prefix)
                os.sync()
                complete.touch()
    return prefix / "bin" / name


def _install_apart(name: str, package: str, prefix: Path) -> None:
    """In another process, so that the solver's memory and threads do not stay with this one."""
    print(f"Installing {package} from conda-forge, once...", file=sys.stderr)
    shutil.rmtree(prefix, ignore_errors=True)
    done = subprocess.run([sys.executable, "-P", "-m", __name__, package, prefix], capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise OperatorError(
            f"Could not install {package} from conda-forge: {cause}\n"
            f"The first start needs the internet, or `{name}` on PATH."
        )


async def _install(package: str, prefix: str) -> None:
    from rattler import VirtualPackage, install, solve

    records = await solve(["conda-forge"], [package], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=Path(prefix), show_progress=False)


if __name__ == "__main__":
    import asyncio

    asyncio.run(_install(*sys.argv[1:]))
    os._exit(0)  # the solver's threads can crash an orderly exit
