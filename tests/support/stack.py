"""A real `retinaq up`, as a user starts it."""

import os
import subprocess
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from retinaq.services.stack.data_dir import DataDir
from retinaq.services.stack.processes import python_module
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.settings import Settings

RETINAQ = python_module("retinaq.services.cli.main")


@dataclass(frozen=True)
class Stack:
    url: str
    token: str
    data_dir: Path
    backend: Backend
    client: httpx.Client
    process: subprocess.Popen

    def processes(self, word=""):
        """The supervisor's descendants whose command line holds this word."""
        return descendants(self.process.pid, word)


def descendants(pid, word=""):
    found = []
    for process in psutil.Process(pid).children(recursive=True):
        try:
            if word in " ".join(process.cmdline()):
                found.append(process)
        except psutil.NoSuchProcess:
            continue
    return found


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_for(condition, seconds=120, pause=0.1):
    """The first true value of `condition`. The limit is there to end a hung test, not to time it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(pause)
    return value


def environment(**settings):
    return os.environ | {f"RETINAQ_{name.upper()}": str(value) for name, value in settings.items()}


def retinaq(*arguments, **settings):
    """Run a command to its end."""
    command = [*RETINAQ, *map(str, arguments)]
    return subprocess.run(command, env=environment(**settings), capture_output=True, text=True, timeout=300)


@contextmanager
def up(data_dir, *options, port=0, **settings):
    command = [*RETINAQ, "up", "--data-dir", data_dir, "--port", str(port), *map(str, options)]
    with subprocess.Popen(command, env=environment(**settings), stdout=subprocess.DEVNULL) as process:
        try:
            folder = DataDir(data_dir)
            wait_for(lambda: folder.running() or process.poll() is not None)
            running = folder.running()
            assert running, "retinaq up stopped"
            token = folder.admin_token.read_text()
            headers = {"Authorization": f"Bearer {token}"}
            with (
                closing(Backend.of(Settings(**running.settings))) as backend,
                httpx.Client(base_url=running.url, headers=headers, timeout=120, trust_env=False) as client,
            ):
                yield Stack(running.url, token, data_dir, backend, client, process)
        finally:
            process.terminate()
