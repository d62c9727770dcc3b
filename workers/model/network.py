"""Run an exported network."""

from pathlib import Path

import onnxruntime

from retinaq.workers.arrays import Array

onnxruntime.disable_telemetry_events()  # for a program that loaded the runtime before this package set its switch
_PROVIDERS = "CUDAExecutionProvider", "CPUExecutionProvider"  # best first; none of them calls another machine


class ServedNetwork:
    """One input and any number of outputs, without the batch axis. One thread: the pool has a process a core."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        providers = [name for name in _PROVIDERS if name in onnxruntime.get_available_providers()]
        self._session = onnxruntime.InferenceSession(path, options, providers=providers)
        self._input = self._session.get_inputs()[0].name

    def __call__(self, example: Array) -> list[Array]:
        return [output[0] for output in self._session.run(None, {self._input: example[None]})]
