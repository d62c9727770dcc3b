"""Run an exported network."""

from pathlib import Path

import onnxruntime

from retinaq.workers.arrays import Array

onnxruntime.disable_telemetry_events()  # for a program that loaded the runtime before this package set its switch
_PROVIDERS = "CUDAExecutionProvider", "CPUExecutionProvider"  # best first; none of them calls another machine

# The networks run in turn, so one pool of working memory serves them all. A pool each would hold 130 MB more.
onnxruntime.create_and_register_allocator(
    onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    ),
    None,
)


class ServedNetwork:
    """One input and any number of outputs, without the batch axis. One thread: the pool has a process a core."""

    def __init__(self, path: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.use_env_allocators", "1")
        options.enable_mem_pattern = False  # it would set one more block aside for each shape of input
        providers = [name for name in _PROVIDERS if name in onnxruntime.get_available_providers()]
        self._session = onnxruntime.InferenceSession(path, options, providers=providers)
        self._input = self._session.get_inputs()[0].name
        self.takes_any_height = not isinstance(self._session.get_inputs()[0].shape[1], int)

    def __call__(self, example: Array) -> list[Array]:
        return [output[0] for output in self._session.run(None, {self._input: example[None]})]
