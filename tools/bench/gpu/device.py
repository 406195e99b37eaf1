"""What differs between a GPU and the CPU that stands in for one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import qcc
from gpu.case import Arrays, Function


class Cpu:
    """Tries these scripts where there is no GPU. Its times mean little."""

    name = "cpu"
    dtype = torch.float32
    old_level = "x86-64-v3"

    def describe(self) -> str:
        return "The CPU in place of a GPU"

    def load(self, path: Path, level: str | None, threads: int) -> qcc.Model:
        return qcc.load(path, cpu=level, threads=threads, progress=False)

    def tensors(self, arrays: Arrays) -> list[torch.Tensor]:
        return [torch.from_numpy(x).to(self.name, copy=True) for x in arrays]

    def load_peer_libraries(self) -> None:
        """Takes seconds the first time, so it is best done while other processes work."""
        x = torch.zeros(32, 32, 8, 8, dtype=self.dtype, device=self.name)
        torch.nn.functional.conv2d(x, x)
        torch.nn.functional.linear(x, x[0, 0], x[0, 0, 0])

    def replayed(self, work: Function) -> Callable[[], Any]:
        """The fastest way to do the same work again, and wait for its result."""
        return work


class Cuda(Cpu):
    name = "cuda"
    dtype = torch.float16
    old_level = "sm_80"

    def describe(self) -> str:
        return f"{torch.cuda.get_device_name()}, CUDA {torch.version.cuda}"

    def load(self, path: Path, level: str | None, threads: int) -> qcc.Model:
        return qcc.load(path, device="cuda", cpu=level, threads=threads, progress=False)

    def replayed(self, work: Function) -> Callable[[], Any]:
        torch.backends.cudnn.benchmark = True
        side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.cuda.synchronize()
        with torch.cuda.stream(side):
            for _ in range(3):  # Algorithms are chosen here, which a capture would not allow.
                work()
        torch.cuda.synchronize()
        with torch.cuda.graph(graph, stream=side):
            result = work()
        return _Replay(graph, work, result)


class _Replay:
    def __init__(self, graph: Any, work: Function, result: Any) -> None:
        self._graph, self._result = graph, result
        self._work = work  # It owns the inputs and weights, whose addresses the graph holds.
        self._stream = torch.cuda.current_stream()

    def __call__(self) -> Any:
        self._graph.replay()
        self._stream.synchronize()
        return self._result


DEVICES = {device.name: device for device in (Cuda(), Cpu())}
