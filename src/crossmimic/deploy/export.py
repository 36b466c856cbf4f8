"""`crossmimic export`."""

from pathlib import Path

from crossmimic.core.errors import UserError, unknown_name
from crossmimic.core.files import StrPath, require_new_file
from crossmimic.deploy.description import load_deployable
from crossmimic.deploy.onnx import write_onnx
from crossmimic.deploy.packages import write_for_hub, write_for_lerobot
from crossmimic.training.folder import Run, require_unused

_PLACES = {"onnx": "policy.onnx", "lerobot": "lerobot", "hub": "hub"}


def export(run: StrPath, out: StrPath | None = None, to: str = "onnx") -> Path:
    """`out` must be new. The default, inside the run, follows its policy as its report does."""
    if to not in _PLACES:
        raise unknown_name("export", to, _PLACES)
    opened, path = Run.open(run), Path(run) / _PLACES[to]
    if out and Path(out).resolve() != path.resolve():
        path = require_new_file(out, ".onnx") if to == "onnx" else require_unused(out)
    elif not Path(run).is_dir():
        raise UserError(f"{run} is no folder to write in. Give --out.")
    policy = load_deployable(opened.path)
    if to == "onnx":
        write_onnx(policy, path)
    else:
        (write_for_lerobot if to == "lerobot" else write_for_hub)(opened, policy, path)
    return path
