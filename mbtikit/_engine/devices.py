"""Choose the device and the precision, and run batches on it."""

import ctypes
import functools
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import torch

from mbtikit._core.threads import map_in_threads

# A CPU is fastest while a batch fits its cache; a GPU wants large batches.
_CPU_TOKENS = 2048
_GPU_TOKENS = 65536
# A recurrent layer holds one token of each window at a time, so it needs more windows.
_RECURRENT_FACTOR = 12
# Each training pass writes every gradient, so a network with few activations takes larger ones.
_LIGHT_FACTOR = 3
_FEW_ACTIVATIONS = 1024
# Peak bytes of training for one token, hidden unit and trained layer, with room to spare.
_BYTES_PER_ACTIVATION = 192
# Each worker holds a batch's activations, and all of them share Python's lock.
_MOST_WORKERS = 4
_LARGEST_REUSED_BYTES = 31 * 2**20


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bfloat16: bool

    @classmethod
    def choose(cls, device: str, precision: str, *, required: bool = True) -> Hardware:
        """If `device` is absent, raise if it is `required`; else warn and take the best one."""
        # device_count() asks the driver, so it also counts GPUs that this torch cannot use.
        n_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
        gpus = [f"cuda:{index}" for index in range(n_gpus)]
        present = ["cuda", *gpus] * bool(gpus) + ["mps"] * torch.mps.is_available() + ["cpu"]
        if device not in ("auto", *present):
            problem = f"device={device!r} is not available to torch {torch.__version__} here"
            if required:
                raise ValueError(f"{problem}. Use device='auto' or device='cpu'.")
            warnings.warn(f"{problem}, so {present[0]!r} is used.", stacklevel=2)
        chosen = torch.device(device if device in present else present[0])
        is_fastest = precision == "auto" and _has_bfloat16(chosen)
        return cls(chosen, precision == "bfloat16" or is_fastest)

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.bfloat16 else torch.float32

    @property
    def prefers_convolution(self) -> bool:
        """Whether to multiply matrices as a convolution, float32's only way to oneDNN.

        torch's default, MKL, leaves an AMD processor's AVX-512 unused and is 1.9 times slower.
        """
        is_amd = "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")
        return self.is_cpu and not self.bfloat16 and is_amd and _onednn_can_use("avx512_f")

    def rows_for(self, tokens: int) -> int:
        """Round up by at most a sixteenth, because oneDNN compiles and keeps code for each size."""
        if not (self.is_cpu and self.bfloat16) and not self.prefers_convolution:
            return tokens
        step = 2 ** max(tokens.bit_length() - 5, 0)
        return -(-tokens // step) * step

    def map[Item, Result](
        self, work: Callable[[Item], Result], batches: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield ``work(batch)`` in order; a CPU takes several batches at once."""
        return map_on_workers(work, batches) if self.is_cpu else map(work, batches)

    def infer[Item, Result](
        self, work: Callable[[Item], Result], batches: Iterable[Item]
    ) -> Iterator[Result]:
        """As `map`, in this precision and without gradients."""

        def run(batch: Item) -> Result:
            with torch.no_grad(), self.autocast():
                return work(batch)

        return self.map(run, batches)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16)

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        # Models loaded with joblib's mmap_mode hold read-only arrays, which torch cannot share.
        tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
        return tensor.to(self.device, non_blocking=self.device.type == "cuda")

    def token_budget(
        self, activations_per_token: int, recurrent: bool = False, training: bool = False
    ) -> int:
        """Return how many tokens one pass may hold."""
        if self.is_cpu:
            is_light = training and activations_per_token <= _FEW_ACTIVATIONS
            return _CPU_TOKENS * (
                _RECURRENT_FACTOR if recurrent else _LIGHT_FACTOR if is_light else 1
            )
        # Total, not free, memory: the batches must not depend on what else is running.
        memory = (
            torch.cuda.get_device_properties(self.device).total_memory
            if self.device.type == "cuda"
            else torch.mps.recommended_max_memory()
        )
        return min(_GPU_TOKENS, memory // (2 * _BYTES_PER_ACTIVATION * activations_per_token))


def _has_bfloat16(device: torch.device) -> bool:
    """Say whether the device has instructions for it; emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).major >= 8
    return device.type == "cpu" and _onednn_can_use("avx512_bf16")


def _onednn_can_use(instructions: str) -> bool:
    has_onednn = torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled
    return bool(has_onednn and torch.cpu.get_capabilities().get(instructions))


def map_on_workers[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """Yield ``work(item)`` in order. Autocast and no_grad do not reach into a worker."""
    # Once glibc has freed a block this large, it keeps smaller ones for reuse. Until then it
    # returns each batch's memory to the system, and the next batch faults it back in.
    torch.empty(_LARGEST_REUSED_BYTES, dtype=torch.uint8, device="cpu")
    threads, items = torch.get_num_threads(), iter(items)
    first = list(islice(items, _MOST_WORKERS)) if _thread_limiters() else []
    workers = max((n for n in range(1, len(first) + 1) if threads % n == 0), default=1)
    limit = functools.partial(_limit_threads, threads // workers)
    yield from map_in_threads(work, chain(first, items), workers, limit)


@functools.cache
def _thread_limiters() -> list[Callable[[int], object]]:
    """Return OpenMP's and MKL's functions that limit the calling thread, if torch links them.

    torch.set_num_threads would also change every later thread, and threadpoolctl does not find
    the MKL that is built into torch. On two cores, prediction takes up to 15% longer if the
    workers have no limit, and up to 23% longer with no workers.
    """
    names = ["omp_set_num_threads"]
    if torch.backends.mkl.is_available():
        names.append("MKL_Set_Num_Threads_Local")
    for file in ("libtorch_cpu.so", "libtorch_cpu.dylib"):
        if (path := Path(torch.__file__).parent / "lib" / file).exists():
            library = ctypes.CDLL(str(path))
            if all(hasattr(library, name) for name in names):
                return [getattr(library, name) for name in names]
    return []


def _limit_threads(threads: int) -> None:
    # torch sets a new thread's count on first use, which would undo the limit.
    torch.get_num_threads()
    for limit in _thread_limiters():
        limit(threads)
