"""`run.py`, in a clone that asks for a Python other than the one that starts it. Scripts stand in for that Python."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
FAKE_PYTHON = """#!/bin/sh
PATH=/usr/bin:/bin
case "$1 $2" in
  -c*) echo {version} ;;
  "-m venv")
    for venv; do :; done
    if [ "$3" = --clear ]; then rm -r "$venv"; fi
    mkdir -p "$venv/bin" "$venv/lib/python{version}"
    cp "$0" "$venv/bin/python"
    touch "$venv/bin/pip" "$venv/pyvenv.cfg" ;;
  "-m pip") echo "{version} installs $6" ;;
  *) echo "{version} runs $*" ;;
esac
"""
FIRST_RUN = ["3.99 installs .", "3.99 runs -P -m retinaq.services.cli.main status"]


@pytest.fixture
def clone(tmp_path):
    for name in ("run.py", "pyproject.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / ".python-version").write_text("3.99\n")
    return tmp_path


def put_python(folder, version="3.99", script=FAKE_PYTHON):
    folder.mkdir(exist_ok=True)
    program = folder / f"python{version}"
    program.write_text(script.format(version=version))
    program.chmod(0o755)
    return program


def put_venv(clone, version):
    subprocess.run([put_python(clone / "other", version), "-m", "venv", clone / ".venv"], check=True)
    (clone / ".venv/library").touch()


def run(clone):
    environment = {"PATH": f"{clone / 'shims'}:{clone / 'bin'}"}
    return subprocess.run([sys.executable, clone / "run.py", "status"], env=environment, capture_output=True, text=True)


def test_it_installs_once_with_the_python_that_the_clone_names(clone):
    program = put_python(clone / "bin")
    assert run(clone).stdout.splitlines() == FIRST_RUN
    program.unlink()
    again = run(clone)
    assert (again.stdout.splitlines(), again.stderr) == (FIRST_RUN[1:], "")


def test_the_python_that_starts_it_will_do_when_it_is_the_right_one(clone):
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    (clone / ".python-version").write_text(version)
    subprocess.run([sys.executable, "-c", "import run; run.make_venv()"], cwd=clone, env={"PATH": ""}, check=True)
    assert (clone / f".venv/lib/python{version}/site-packages/pip").is_dir()


@pytest.mark.parametrize("version", ["3.11", "3.100"])
def test_a_venv_of_another_python_is_made_again(clone, version):
    put_venv(clone, version)
    put_python(clone / "bin")
    done = run(clone)
    assert done.stdout.splitlines() == FIRST_RUN
    assert "again, with Python 3.99" in done.stderr
    assert not (clone / ".venv/library").exists()


@pytest.mark.parametrize("now", [None, "3.100"], ids=["removed", "replaced"])
def test_a_venv_whose_python_has_gone_is_made_again(clone, now):
    put_python(clone / "bin")
    run(clone)
    (clone / ".venv/bin/python").unlink()
    if now:
        (clone / ".venv/bin/python").symlink_to(put_python(clone / "other", now))
    assert run(clone).stdout.splitlines() == FIRST_RUN


def test_a_folder_that_is_not_yet_a_venv_keeps_what_it_holds(clone):
    (clone / ".venv/node_modules").mkdir(parents=True)
    put_python(clone / "bin")
    assert run(clone).stdout.splitlines() == FIRST_RUN
    assert (clone / ".venv/node_modules").exists()


def test_a_shim_that_does_not_work_is_passed_over(clone):
    put_python(clone / "shims", script="#!/bin/sh\necho 'command not found' >&2; exit 127")
    put_python(clone / "bin")
    assert run(clone).stdout.splitlines() == FIRST_RUN


def test_without_that_python_it_says_what_to_install_and_removes_nothing(clone):
    put_venv(clone, "3.11")
    done = run(clone)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("retinaq needs Python 3.99")
    assert "uv python install 3.99" in done.stderr
    assert (clone / ".venv/library").exists()
