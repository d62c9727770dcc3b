import os
import signal
import subprocess
import sys

import pytest

from retinaq.services.stack import supervisor as module
from retinaq.services.stack.supervisor import Program, Supervisor
from retinaq.shared.errors import OperatorError
from tests.support.stack import descendants, is_alive, wait_for

WITH_A_GRANDCHILD = ["/bin/sh", "-c", "sleep 1234 & wait"]


def sleepers(pid=None):
    return [process for process in descendants(pid or os.getpid(), "1234") if process.name() == "sleep"]


def test_a_dead_child_is_restarted_and_what_it_left_is_killed():
    with Supervisor() as supervisor:
        supervisor.start(Program("family", WITH_A_GRANDCHILD))
        (orphan,) = wait_for(sleepers)
        orphan.parent().kill()
        (successor,) = wait_for(lambda: supervisor.tend() or [found for found in sleepers() if found != orphan])
        wait_for(lambda: not is_alive(orphan), 10)
    wait_for(lambda: not is_alive(successor), 10)


def test_a_child_that_stops_pulsing_is_restarted(monkeypatch):
    monkeypatch.setattr(module, "_SILENT_SECONDS", 0.3)
    once = "from retinaq.shared.runtime.pulse import pulse; import time; pulse(); time.sleep(4321)"
    with Supervisor() as supervisor:
        supervisor.start(Program("stuck", [sys.executable, "-c", once], pulses=True))
        (stuck,) = wait_for(lambda: descendants(os.getpid(), "4321"))
        wait_for(lambda: supervisor.tend() or set(descendants(os.getpid(), "4321")) - {stuck}, 30)
        assert not is_alive(stuck)


def test_nothing_outlives_a_killed_supervisor(tmp_path):
    script = (
        "import pathlib, time; from retinaq.services.stack.supervisor import *;"
        f"s = Supervisor(scratch={str(tmp_path)!r}); s.start(Program('family', {WITH_A_GRANDCHILD})); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", script]) as supervisor:
        wait_for(lambda: sleepers(supervisor.pid))
        family = descendants(supervisor.pid)
        supervisor.send_signal(signal.SIGKILL)
    wait_for(lambda: not any(map(is_alive, family)), 10)


def test_a_child_that_cannot_start_is_reported_with_its_last_words(tmp_path):
    with Supervisor(tmp_path / "log") as supervisor:
        supervisor.start(Program("worker", ["/bin/sh", "-c", "echo no such model; exit 1"], pulses=True))
        with pytest.raises(OperatorError, match=r"(?s)worker process stopped.*no such model"):
            supervisor.await_start(supervisor.loading)
