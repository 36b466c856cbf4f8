"""What this machine can do, and how to mend what it cannot."""

import importlib
import importlib.util
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from crossmimic.core.errors import INSTALL_EGL, first_line, install_command
from crossmimic.envs.headless import prepare_simulators

_DECODERS = {"H.264": "h264", "HEVC": "hevc", "VP9": "vp9", "AV1": "libdav1d"}
# What each is for, and the modules that show it to be there.
_EXTRAS = {
    "sim": ("the simulated tasks", "dm_control gymnasium_robotics mujoco pygame pymunk shapely"),
    "aria": ("Project Aria's recordings", "projectaria_tools.core"),
    "events": ("event cameras' files", "faery"),
    "flow": ("tracking points", "cv2"),
    "onnx": ("export", "onnxscript"),
    "ray": ("clusters", "ray"),
    "rerun": ("view", "rerun"),
    "tensorboard": ("--tensorboard", "tensorboard"),
    "wandb": ("--wandb", "wandb"),
}
_SCENE = '<mujoco><worldbody><camera pos="0 0 3"/><geom size="1"/></worldbody></mujoco>'


@dataclass(frozen=True)
class Finding:
    subject: str
    status: Literal["ok", "absent", "broken"]
    """Only what is optional can be absent."""
    detail: str

    def __str__(self) -> str:
        return f"{self.status:7} {self.subject:12} {self.detail}"


def examine() -> list[Finding]:
    prepare_simulators()
    return [
        _tried("PyTorch", _pytorch, "Run: pip install --force-reinstall torch"),
        _tried("GPU", _gpu, "Training uses the CPU.", optional=True),
        _renderer(),
        _tried("codecs", _codecs, "Run: pip install --force-reinstall --only-binary av av"),
        *map(_extra, _EXTRAS),
    ]


def _tried(subject: str, check: Callable[[], str], mend: str, *, optional: bool = False) -> Finding:
    try:
        return Finding(subject, "ok", check())
    except Exception as error:  # A broken installation can raise anything.
        cause = first_line(error.__cause__ or error).rstrip(".")
        return Finding(subject, "absent" if optional else "broken", f"{cause}. {mend}")


def _pytorch() -> str:
    import torch

    from crossmimic.models.devices import has_bfloat16
    from crossmimic.training.room import memory_limit

    kind = "with" if has_bfloat16("cpu") else "without"
    return f"{torch.__version__}; a CPU {kind} bfloat16; {memory_limit() / 1e9:.0f} GB of memory"


def _gpu() -> str:
    import torch

    if torch.cuda.is_available():
        torch.ones(1, device="cuda").sum().item()
        return f"{torch.cuda.device_count()} of {torch.cuda.get_device_name()}"
    if not shutil.which("nvidia-smi"):
        raise RuntimeError("No NVIDIA driver is installed")
    if torch.version.cuda is None:
        raise RuntimeError("This PyTorch is built without CUDA: get another from pytorch.org")
    raise RuntimeError("PyTorch sees no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES")


def _renderer() -> Finding:
    if importlib.util.find_spec("mujoco") is None:
        return Finding("renderer", "absent", "It comes with sim, below.")
    return _tried("renderer", _draw, f"Unset MUJOCO_GL; on Debian or Ubuntu, run: {INSTALL_EGL}")


def _draw() -> str:
    import mujoco

    from crossmimic.envs.renderer import Renderer

    model = mujoco.MjModel.from_xml_string(_SCENE)
    mujoco.mj_forward(model, data := mujoco.MjData(model))
    if not Renderer(model, 32).render(data).any():
        raise RuntimeError("The picture is black")
    return f"MuJoCo {mujoco.__version__} draws"


def _codecs() -> str:
    import av
    import numpy as np

    from crossmimic.data import video

    with tempfile.TemporaryDirectory() as folder:
        video.write_video(
            file := Path(folder) / "trial.mp4", np.zeros((2, 32, 32, 3), np.uint8), 10
        )
        list(video.decode(file))
    if missing := [name for name, codec in _DECODERS.items() if codec not in av.codecs_available]:
        raise RuntimeError(f"PyAV cannot read {', '.join(missing)}")
    return f"PyAV {av.__version__} writes H.264, and reads {', '.join(_DECODERS)}"


def _extra(name: str) -> Finding:
    purpose, modules = _EXTRAS[name]

    def check() -> str:
        for module in modules.split():
            importlib.import_module(module)
        return f"for {purpose}"

    return _tried(name, check, f"For {purpose}, run: {install_command(name)}", optional=True)
