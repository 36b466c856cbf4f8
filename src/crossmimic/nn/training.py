"""Optimisers that can be checkpointed without pickle, and the choice of device and precision."""

import ctypes
import platform
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from crossmimic.core.errors import UserError
from crossmimic.core.settings import RunSettings
from crossmimic.core.types import Tree


class Descent:
    """Adam on some modules' parameters, and on no others that a loss happens to reach."""

    def __init__(self, modules: Iterable[nn.Module], learning_rate: float) -> None:
        self._parameters = [p for module in modules for p in module.parameters()]
        self._adam = torch.optim.Adam(self._parameters, learning_rate, fused=True)

    def step(self, loss: Tensor) -> None:
        self._adam.zero_grad()
        with torch.autocast(loss.device.type, enabled=False):
            loss.backward(inputs=self._parameters)
            self._adam.step()

    def snapshot(self) -> Tree:
        return snapshot_optimizer(self._adam)

    def restore(self, snapshot: Tree) -> None:
        restore_optimizer(self._adam, snapshot)


def snapshot_optimizer(optimizer: torch.optim.Optimizer) -> Tree:
    return {str(index): state for index, state in optimizer.state_dict()["state"].items()}


def restore_optimizer(optimizer: torch.optim.Optimizer, snapshot: Tree) -> None:
    weights = optimizer.param_groups[0]["params"]

    def laid_out(moment: Tensor, weight: Tensor) -> Tensor:
        # Fused optimisers walk raw memory, and files keep no layout such as channels-last.
        return torch.empty_like(weight).copy_(moment) if moment.shape == weight.shape else moment

    state = {
        int(index): {name: laid_out(each, weights[int(index)]) for name, each in moments.items()}
        for index, moments in snapshot.items()
    }
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})


def prepare_torch(settings: RunSettings) -> None:
    """Check the device, and set PyTorch's threads and seed."""
    try:
        torch.zeros(1, device=settings.device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:120]
        raise UserError(f"Device {settings.device!r} is unusable ({cause}). Try cpu.") from error
    torch.set_num_threads(settings.threads)
    torch.manual_seed(settings.seed)
    _keep_freed_memory()


def _keep_freed_memory() -> None:
    """glibc hands large tensors back to the kernel, and faulting them in again slows updates."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)


def precision(settings: RunSettings) -> torch.autocast:
    """bfloat16 where it is wanted and native. Emulating it is slower than float32."""
    kind = torch.device(settings.device).type
    if kind == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        kind, native = "cpu", kind == "cpu" and torch.cpu._is_avx512_bf16_supported()
    # Weights change inside the block, and cached low-precision copies would not.
    return torch.autocast(kind, torch.bfloat16, settings.bfloat16 and native, cache_enabled=False)
