"""The networks: tokens, kernels, backbones and training. Only `corpus` loads without torch."""

from collections.abc import Iterator
from contextlib import contextmanager

lazy import torch


@contextmanager
def advice_on_gpu_memory() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # Only CUDA's allocator has a class for it; MPS and the CUDA driver just say so.
        if not (isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)):
            raise
        raise MemoryError(
            "The GPU ran out of memory. Stop other programs that use it; or lower sampled_posts, "
            "max_posts or max_length; or freeze more layers; or use device='cpu'."
        ) from error
