"""The short fault run. `tests.benchmarks.faults` is the long one, and also times each recovery."""

import pytest

from tests.faults.fault_run import FAULTS, fault_run


@pytest.mark.portable
def test_nothing_is_lost_whatever_is_killed(tmp_path, request):
    postgresql = request.config.getoption("database") == "postgresql"
    faults = ["postgresql", "everything"] if postgresql else [f for f in FAULTS if f not in ("postgresql", "worker 2")]
    report = fault_run(tmp_path, 8 * len(faults), faults, postgresql=postgresql, lease_seconds=3)
    assert (report.lost, report.duplicated, report.failed, report.changed) == (0, 0, 0, 0)
    assert any(caught for _, caught, _ in report.recovery)
    assert report.distinct > len(faults)
