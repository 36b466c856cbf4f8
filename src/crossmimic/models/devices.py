"""The device, the precision and the compiler that an update runs with."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from crossmimic.core.errors import UserError, first_line
from crossmimic.core.settings import RunSettings


def best_device(asked: str = "auto") -> str:
    """Under torchrun, each process takes its own GPU."""
    if asked == "auto":
        asked = "cuda" if torch.cuda.is_available() else "cpu"
    return f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if asked == "cuda" else asked


def prepare_torch[S: RunSettings](settings: S) -> S:
    """Set PyTorch's threads and seed. Returns `settings` with the device that they come to."""
    device = best_device(settings.device)
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise UserError(
            f"Device {settings.device!r} is unusable ({first_line(error)}). Try cpu."
        ) from error
    if torch.device(device).type == "cuda":
        torch.cuda.set_device(device)
    torch.set_num_threads(settings.threads)
    torch.manual_seed(settings.seed)
    return settings.model_copy(update={"device": device})


def seed_torch(settings: RunSettings, *keys: int) -> None:
    """Like `torch.manual_seed`, but quick enough for every update."""
    seed = int(np.random.SeedSequence([settings.seed, *keys]).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if (kind := torch.device(settings.device).type) != "cpu":
        torch.get_device_module(kind).manual_seed(seed)


def has_bfloat16(device: str) -> bool:
    """Emulating it is slower than float32."""
    kind = torch.device(device).type
    if kind == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return kind == "cpu" and torch.cpu._is_avx512_bf16_supported()


def uses_bfloat16(settings: RunSettings) -> bool:
    return settings.bfloat16 and has_bfloat16(settings.device)


def precision(settings: RunSettings) -> torch.autocast:
    kind = "cuda" if settings.device.startswith("cuda") else "cpu"
    # Older PyTorch would reuse a cast that was made without gradients where they are needed.
    return torch.autocast(kind, torch.bfloat16, uses_bfloat16(settings), cache_enabled=False)


def compiled[F: Callable[..., Any]](function: F, settings: RunSettings) -> F:
    on_cuda = settings.device.startswith("cuda")
    if settings.compile == "never" or (settings.compile == "cuda" and not on_cuda):
        return function
    return torch.compile(function, dynamic=False)  # type: ignore[return-value]
