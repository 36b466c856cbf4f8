"""A policy as a folder that others load: LeRobot through our plugin, or crossmimic from the Hub."""

import json
from pathlib import Path
from typing import Any

import jinja2

from crossmimic.core.errors import UserError
from crossmimic.core.files import write_text
from crossmimic.deploy.description import Deployable, describe
from crossmimic.models.chunk_policy import ChunkPolicy
from crossmimic.models.clients import PIXELS, short_name
from crossmimic.training.folder import Run
from crossmimic.training.verdict import Verdict

Shapes = dict[str, tuple[int, ...]]

_STATE, _ACTION = "observation.state", "action"


def write_for_hub(run: Run, policy: Deployable, folder: Path) -> None:
    """A run without its checkpoint, its samples of the data, and the paths of this machine."""
    policy.save(folder / run.policy_path.name)
    copy = Run(folder, run.config.without_paths())
    copy.save_metrics([row | {"warnings": []} for row in run.metrics()])
    _write_card(run, policy, folder, "crossmimic")
    copy.save_config()


def write_for_lerobot(run: Run, policy: Deployable, folder: Path) -> None:
    if not isinstance(policy, ChunkPolicy) and policy.spec.first_choice is not None:
        raise UserError(f"{run.path} has discrete actions, which LeRobot lacks. Use `serve`.")
    (cameras, vectors), described = _features(policy), describe(policy)
    inputs = {key: {"type": "VISUAL", "shape": (3, *each)} for key, each in cameras.items()}
    inputs |= {key: {"type": "STATE", "shape": each} for key, each in vectors.items()}
    config = {
        "type": "crossmimic",
        "device": "cpu",
        "push_to_hub": False,
        "input_features": inputs,
        "output_features": {_ACTION: {"type": "ACTION", "shape": [policy.action_dim]}},
        "action_feature_names": described.get("action_names"),
    }
    policy.save(folder / "model.safetensors")
    if isinstance(policy, ChunkPolicy):
        config["chunk_size"] = policy.rig.steps
        # JSON is YAML too.
        _write_json(folder / "server.yaml", _server(policy, cameras, vectors))
    _write_card(run, policy, folder, "lerobot")
    _write_json(folder / "config.json", config)


def _features(policy: Deployable) -> tuple[Shapes, Shapes]:
    """The cameras and the vectors, under names that LeRobot gives and the policy understands."""
    cameras: Shapes
    if isinstance(policy, ChunkPolicy):
        inputs, square = policy.spec.inputs, (policy.spec.network.size,) * 2
        cameras = {key: inputs.pictures.get(key, square) for key in inputs.cameras}
        widths = inputs.vectors
        if inputs.state and not all(key.startswith("observation.") for key in inputs.state):
            others = {key: each for key, each in widths.items() if key not in inputs.state}
            widths = {_STATE: policy.state_dim} | others
    else:
        cameras, widths = {PIXELS: (policy.vision.size,) * 2}, policy.sensors
    return (
        {_camera_key(key): each for key, each in cameras.items()},
        {f"observation.{short_name(key)}": (width,) for key, width in widths.items()},
    )


def _camera_key(key: str) -> str:
    name = short_name(key)
    return "observation.image" if name in (PIXELS, "image") else f"observation.images.{name}"


def _server(policy: ChunkPolicy, cameras: Shapes, vectors: Shapes) -> dict[str, Any]:
    """For lerobot-policy-server. Like `serve`, it listens on this computer only."""
    body = policy.rig.spec.body

    def feature(name: str, shape: tuple[int, ...], **more: Any) -> dict[str, Any]:
        return {"name": name, "shape": shape, "dtype": "float32", "semantics": "crossmimic"} | more

    names = {_STATE: body.state_names} if vectors.get(_STATE) == (policy.state_dim,) else {}
    return {
        "deployment": "crossmimic",
        "semantics": "crossmimic",
        "model": {"device": "cpu"},
        "execution": {"action_fps": policy.rig.spec.fps},
        "zenoh": {"listen_endpoints": ["tcp/127.0.0.1:7447"]},
        "features": [
            *(feature(key, (*it, 3), dtype="uint8", kind="rgb") for key, it in cameras.items()),
            *(feature(key, it, names=names.get(key, ())) for key, it in vectors.items()),
        ],
        "action_feature": feature(_ACTION, (policy.action_dim,), names=body.action_names),
    }


def _write_card(run: Run, policy: Deployable, folder: Path, library: str) -> None:
    template = Path(__file__).with_name("card.md.jinja").read_text(encoding="utf-8")
    card = jinja2.Template(template, undefined=jinja2.StrictUndefined, trim_blocks=True).render(
        library=library,
        config=run.config,
        last=next(reversed(run.metrics()), {}),
        verdict=Verdict.of(run),
        fps=describe(policy).get("fps"),
        # Indented, it is code, whatever the tasks' texts hold.
        described=json.dumps(describe(policy), indent=2),
    )
    write_text(folder / "README.md", card + "\n")


def _write_json(file: Path, content: dict[str, Any]) -> None:
    write_text(file, json.dumps(content, indent=2) + "\n")
