#!/usr/bin/env python3
"""Runs retinaq from a clone, with nothing installed but Python.

    python3 run.py screen FOLDER --out results.csv     or any other retinaq command
    python3 run.py test                                the tests; further arguments go to pytest

The first run makes .venv with the Python that .python-version names, and installs into it. Later runs need no network.
Any other Python 3 may start this file, so it keeps to old syntax.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
VERSION = (ROOT / ".python-version").read_text().strip()
NO_PYTHON = f"""\
retinaq needs Python {VERSION}, and there is no working python{VERSION} on the PATH.
It is not made for older ones, and ONNX Runtime, scikit-image and TensorFlow have no builds for newer ones yet.
Install it beside the Python that you have, with your system's packages or `uv python install {VERSION}`.
Then run this command again."""


def extra_for(arguments):
    """The default model trains in PyTorch, and a research method in Keras."""
    if arguments[:1] == ["train"] and "--recalibrate" not in arguments:
        words = " ".join(arguments).replace("=", " ")
        return "[train-methods]" if " --method " in words and " --method default" not in words else "[train-default]"
    return "[dev]" if arguments[:1] == ["test"] else ""


def is_right_python(program):
    """It is run, since a name proves nothing: pyenv has a python3.x for versions that are not in use."""
    asking = [program, "-c", "import sys; print('%d.%d' % sys.version_info[:2])"]
    try:
        return subprocess.check_output(asking, cwd=ROOT, stderr=subprocess.DEVNULL).strip() == VERSION.encode()
    except (OSError, subprocess.CalledProcessError):
        return False


def make_venv():
    """Keep a .venv of the right Python. Any other is emptied, but only once there is a Python to make it anew."""
    is_right = (VENV / "lib" / f"python{VERSION}").is_dir() and is_right_python(PYTHON)
    if is_right and (VENV / "bin" / "pip").exists():
        return
    on_path = [Path(folder, f"python{VERSION}").absolute() for folder in os.get_exec_path()]
    python = next(filter(is_right_python, [sys.executable, *on_path]), None)
    if python is None:
        sys.exit(NO_PYTHON)
    options = []
    if not is_right and (VENV / "pyvenv.cfg").exists():
        print(f"Making {VENV} again, with Python {VERSION}.", file=sys.stderr)
        options = ["--clear"]
    subprocess.run([python, "-m", "venv", *options, VENV], cwd=ROOT, check=True)


def install(extra):
    project = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()[:12]
    if any(VENV.glob(f"installed-{project}*")) and (not extra or (VENV / f"installed-{project}{extra}").exists()):
        return
    print(f"Installing retinaq{extra} in {VENV}, once...", file=sys.stderr)
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extra}"], cwd=ROOT, check=True)
    (VENV / f"installed-{project}{extra}").touch()


def main(arguments):
    if os.name != "posix":
        sys.exit("retinaq needs Linux or macOS. On Windows, use WSL.")
    command = arguments[0] if arguments else ""
    try:
        make_venv()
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
