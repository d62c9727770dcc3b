import os
import platform
import subprocess
import sys

import pytest

from retinaq.services.stack.processes import workers
from retinaq.shared.runtime.settings import Settings

FREE_AND_GIVE_BACK = """
import psutil
from retinaq.workers.tasks.memory import give_back_memory

planes = [b"x" * (1 << 20) for _ in range(100)]
del planes
before = psutil.Process().memory_info().rss
give_back_memory()
print(before - psutil.Process().memory_info().rss >> 20)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is told to keep freed memory")
def test_a_worker_can_give_back_what_it_has_freed():
    environment = os.environ | workers(Settings(), [])[0].environment
    assert int(subprocess.check_output([sys.executable, "-c", FREE_AND_GIVE_BACK], env=environment)) > 90
