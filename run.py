#!/usr/bin/env python3
"""Runs retinaq from a clone, with nothing installed but Python.

    python3 run.py screen FOLDER --out results.csv     or any other retinaq command
    python3 run.py test                                the tests; further arguments go to pytest

The first run makes .venv and installs into it. Later runs need no network.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"


def extra_for(arguments):
    """The default model trains in PyTorch, and a research method in Keras."""
    if arguments[:1] == ["train"] and "--recalibrate" not in arguments:
        words = " ".join(arguments).replace("=", " ")
        return "[train-methods]" if " --method " in words and " --method default" not in words else "[train-default]"
    return "[dev]" if arguments[:1] == ["test"] else ""


def install(extra):
    project = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()[:12]
    if any(VENV.glob(f"installed-{project}*")) and (not extra or (VENV / f"installed-{project}{extra}").exists()):
        return
    print(f"Installing retinaq{extra} in {VENV}, once...", file=sys.stderr)
    if not (VENV / "bin" / "pip").exists():
        subprocess.run([sys.executable, "-m", "venv", VENV], check=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extra}"], cwd=ROOT, check=True)
    (VENV / f"installed-{project}{extra}").touch()


def main(arguments):
    if sys.version_info < (3, 11) or os.name != "posix":
        sys.exit("retinaq needs Python 3.11 or newer, on Linux or macOS. On Windows, use WSL.")
    command = arguments[0] if arguments else ""
    try:
        install(extra_for(arguments))
    except subprocess.CalledProcessError:
        sys.exit("The installation failed; the reason is above. It needs the internet this once.")
    module = ["retinaq.services.cli.main", *arguments]
    if command == "test":
        os.chdir(ROOT)
        module = ["pytest", *arguments[1:]]
    os.execv(PYTHON, [PYTHON, "-P", "-m", *module])


if __name__ == "__main__":
    main(sys.argv[1:])
