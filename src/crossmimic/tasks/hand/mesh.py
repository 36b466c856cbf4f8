"""The generic right hand of the W3C's "WebXR Input Profiles" (MIT), from its own npm package."""

import hashlib
import json
import os
import tarfile
import urllib.request
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crossmimic.core.errors import UserError
from crossmimic.core.files import cache_home, replacing

_PACKAGE = "@webxr-input-profiles/assets/-/assets-1.0.20.tgz"
_MEMBER = "package/dist/profiles/generic-hand/right.glb"
_SHA256 = "291790c14f7f88a7f9bd35330c47392ed8e8d395ae6728f4bb7089f1bc1f2b96"
_TYPES = {5121: "u1", 5123: "<u2", 5126: "<f4"}
_JOINTS = 25


@dataclass(frozen=True)
class Mesh:
    """At rest, in metres: the fingers point along -y, the palm faces -x, and the thumb is at -z."""

    vertices: NDArray[Any]
    faces: NDArray[Any]
    joints: NDArray[Any]
    """The wrist, four along the thumb, and five along each finger."""
    weights: NDArray[Any]
    """(vertices, joints)."""


def hand_mesh() -> Mesh:
    content = _content()
    # Binary glTF: a header, a chunk of JSON, and a chunk of numbers.
    end = 20 + int.from_bytes(content[12:16], "little")
    scene = json.loads(content[20:end])

    def array(index: int) -> NDArray[Any]:
        accessor = scene["accessors"][index]
        view = scene["bufferViews"][accessor["bufferView"]]
        numbers = content[end + 8 + view["byteOffset"] :][: view["byteLength"]]
        return np.frombuffer(numbers, _TYPES[accessor["componentType"]]).reshape(
            accessor["count"], -1
        )

    (part,) = scene["meshes"][0]["primitives"]
    vertices, bones, shares = (
        array(part["attributes"][key]) for key in ("POSITION", "JOINTS_0", "WEIGHTS_0")
    )
    weights = (np.eye(_JOINTS)[bones] * shares[..., None]).sum(1)
    joints = np.array([node["translation"] for node in scene["nodes"][:_JOINTS]])
    return Mesh(vertices, array(part["indices"]).reshape(-1, 3), joints, weights)


def _content() -> bytes:
    file = cache_home() / "hands" / "right.glb"
    if file.is_file() and _is_genuine(content := file.read_bytes()):
        return content
    registry = os.environ.get("NPM_CONFIG_REGISTRY", "https://registry.npmjs.org").rstrip("/")
    try:
        with (
            urllib.request.urlopen(f"{registry}/{_PACKAGE}", timeout=60) as response,
            tarfile.open(fileobj=response, mode="r|gz") as package,
        ):
            found = (package.extractfile(each) for each in package if each.name == _MEMBER)
            content = member.read() if (member := next(found, None)) else b""
    except (OSError, tarfile.TarError) as error:
        raise UserError(
            f"Cannot download the hand's mesh from {registry} ({error}). Offline, copy {file} "
            "from a computer that has it."
        ) from error
    if not _is_genuine(content):
        raise UserError(
            f"{registry} has an altered {_PACKAGE}. Set NPM_CONFIG_REGISTRY to another."
        )
    with replacing(file) as draft:
        draft.write_bytes(content)
    return content


def _is_genuine(content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == _SHA256
