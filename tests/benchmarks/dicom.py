"""storescu sends 200 photographs while the receiver is killed: `python -m tests.benchmarks.dicom`."""

import tempfile
from pathlib import Path

from tests.faults.dicom_run import dicom_run, receiving_stack

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, receiving_stack(Path(folder)) as (stack, port):
        print(dicom_run(stack, port, Path(folder), photographs=200, kills=20))
