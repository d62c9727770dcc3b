"""Keeps processes running, and leaves none behind."""

import logging
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Self

from retinaq.shared.errors import OperatorError
from retinaq.shared.runtime.pulse import PULSE_VARIABLE

log = logging.getLogger(__name__)

# Leads each child's process group, and reads a pipe from the supervisor. However the supervisor ends, by SIGKILL too,
# the pipe closes and the whole group is killed.
_GUARD = ("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0")
_LOADING_SECONDS = 180
_SILENT_SECONDS = 15
_STEADY_SECONDS = 10
_LONGEST_PAUSE = 5


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)
    descriptors: Sequence[int] = ()
    pulses: bool = False  # whether it calls `pulse`, and is to be restarted when it stops doing so
    grace: float = 0  # seconds between SIGTERM and SIGKILL


class _Child:
    def __init__(self, program: Program, output: IO[bytes] | None, pulse_file: Path) -> None:
        self.program = program
        self._output = output
        self._pulse_file = pulse_file
        self._pause = 0.0
        self._restart_at: float | None = None
        self._start()

    def _start(self) -> None:
        self._pulse_file.touch()
        self._started = self._checked = time.monotonic()
        self._last_pulse = self._pulse_file.stat().st_mtime_ns
        self._patience: float = _LOADING_SECONDS
        self._guard = subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0)
        try:
            self.process = subprocess.Popen(
                self.program.command,
                env={**os.environ, **self.program.environment, PULSE_VARIABLE: str(self._pulse_file)},
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=self.program.descriptors,
                process_group=self._guard.pid,
            )
        except OSError:
            self._guard.communicate()
            raise
        self._restart_at = None

    def tend(self) -> None:
        """Restart the process if it is dead or stuck: at once, or after a growing pause if it keeps dying."""
        if self._restart_at is None and (self.process.poll() is not None or self._is_stuck()):
            self.kill()
            log.warning("restarting", extra={"child": self.program.name, "exit": self.process.returncode})
            steady = time.monotonic() - self._started > _STEADY_SECONDS
            self._pause = 0 if steady else min(self._pause * 2 + 0.25, _LONGEST_PAUSE)
            self._restart_at = time.monotonic() + self._pause
        if self._restart_at is not None and time.monotonic() >= self._restart_at:
            self._start()

    def is_loading(self) -> bool:
        return self.program.pulses and self._pulse_file.stat().st_mtime_ns == self._last_pulse

    def _is_stuck(self) -> bool:
        # At most a second is charged for each look, so that a pause of the supervisor's own is not held against it.
        self._patience -= min(time.monotonic() - self._checked, 1)
        self._checked = time.monotonic()
        with suppress(FileNotFoundError):
            if (pulse := self._pulse_file.stat().st_mtime_ns) != self._last_pulse:
                self._last_pulse, self._patience = pulse, _SILENT_SECONDS
        return self.program.pulses and self._patience < 0

    def kill(self) -> None:
        """End its whole group. The guard is reaped only here, so the group's id cannot have passed to another."""
        if self._guard.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._guard.pid, signal.SIGKILL)
            self._guard.communicate()
            self.process.wait()


class Supervisor:
    """A context in which programs run. Their output is added to `log_file`, or goes where ours does."""

    def __init__(self, log_file: Path | None = None, scratch: Path | None = None) -> None:
        self._log_file = log_file
        self._output = log_file.open("ab") if log_file else None
        self._pulses = tempfile.TemporaryDirectory(prefix="retinaq-", dir=scratch)
        self._children: list[_Child] = []

    def __enter__(self) -> Self:
        return self

    def start(self, *programs: Program) -> None:
        for program in programs:
            self._children.append(_Child(program, self._output, Path(self._pulses.name, str(len(self._children)))))

    def await_start(self, trouble: Callable[[], str | None], seconds: float = _LOADING_SECONDS) -> None:
        """Wait until `trouble` has nothing to say. A child that dies this early will not do better a second time."""
        deadline = time.monotonic() + seconds
        while said := trouble():
            for child in self._children:
                if child.process.poll() is not None:
                    raise OperatorError(f"The {child.program.name} process stopped at its start.{self._last_words()}")
            if time.monotonic() > deadline:
                raise OperatorError(f"Gave up waiting after {seconds:.0f} s. {said}")
            time.sleep(0.1)

    def loading(self) -> str | None:
        """A `trouble` that lasts until every child that pulses has done so once."""
        return next((f"The {c.program.name} is still loading." for c in self._children if c.is_loading()), None)

    def tend(self) -> None:
        for child in self._children:
            child.tend()

    def _last_words(self) -> str:
        if not self._log_file:
            return ""
        lines = self._log_file.read_text(errors="replace").splitlines()
        return "\n".join([f" The end of {self._log_file}:", *lines[-5:]])

    def __exit__(self, *_: object) -> None:
        began = time.monotonic()
        for child in self._children:
            child.process.terminate()
        for child in sorted(self._children, key=lambda child: child.program.grace):
            with suppress(subprocess.TimeoutExpired):
                child.process.wait(max(0, began + child.program.grace - time.monotonic()))
            child.kill()
        self._pulses.cleanup()
        if self._output:
            self._output.close()


def stop_on_signals() -> None:
    """Make SIGINT, SIGTERM and SIGHUP unwind the program, once, so that every context manager does its part."""
    hangup = [] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP]  # ignored under nohup
    signals = [signal.SIGINT, signal.SIGTERM, *hangup]

    def stop(*_: object) -> None:
        for number in signals:
            signal.signal(number, signal.SIG_IGN)
        raise SystemExit(0)

    for number in signals:
        signal.signal(number, stop)
