"""Gymnasium's own MuJoCo environments, drawn small and plain, and in any look."""

import copy
from collections.abc import Iterator
from typing import Any

import gymnasium
import mujoco
import numpy as np

from crossmimic.envs.looks import Colour, Look
from crossmimic.envs.renderer import Renderer, is_static

_CAMERA_CHOICES = {"camera_id", "default_camera_config"}


class Redrawn(gymnasium.Wrapper[Any, Any, Any, Any]):
    """`size` is the frames' shorter side. The environment's own model is left as it is."""

    def __init__(self, env: gymnasium.Env[Any, Any], look: Look, size: int | None) -> None:
        super().__init__(env)
        self._stock: Any = env.unwrapped
        self._view = _View(self._stock, look, size)
        self.metadata = {"static_camera": self._view.is_static, **env.metadata}

    def render(self) -> Any:
        # Through the wrappers between, which may change the picture.
        own, self._stock.mujoco_renderer = self._stock.mujoco_renderer, self._view
        try:
            return self.env.render()
        finally:
            self._stock.mujoco_renderer = own

    def close(self) -> None:
        self._view.close()
        super().close()


class _View:
    """Stands in for Gymnasium's renderer."""

    def __init__(self, stock: Any, look: Look, size: int | None) -> None:
        self._model, self._data, self._camera = copy.copy(stock.model), stock.data, _camera(stock)
        self.is_static = is_static(self._model, self._camera)
        _dress(self._model, look)
        scale = size / min(stock.height, stock.width) if size else 1
        self._shape = round(scale * stock.height), round(scale * stock.width)
        self._renderer: Renderer | None = None

    def render(self, _mode: str) -> Any:
        self._renderer = self._renderer or Renderer(self._model, *self._shape)
        return self._renderer.render(self._data, self._camera)

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None


def _camera(stock: Any) -> Any:
    """Gymnasium's. But from 1.4 on that lets a runner leave the picture, so `track` comes first."""
    own, model = stock.mujoco_renderer, stock.model
    if own.camera_id >= 0:
        return own.camera_id
    tracking = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_CAMERA, "track")
    if tracking >= 0 and not (stock.spec and _CAMERA_CHOICES & stock.spec.kwargs.keys()):
        return tracking
    camera, at_rest = mujoco.MjvCamera(), mujoco.MjData(model)
    mujoco.mj_forward(model, at_rest)
    camera.lookat, camera.distance = np.median(at_rest.geom_xpos, 0), model.stat.extent
    for name, value in (own.default_cam_config or {}).items():
        setattr(camera, name, value)
    return camera


def _dress(model: Any, look: Look) -> None:
    is_floor = model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE
    if look.body:
        moves = model.geom_bodyid > 0
        model.geom_rgba[moves], model.geom_matid[moves] = look.body, -1
    if look.sky:
        for texture in np.flatnonzero(
            model.tex_type == mujoco.mjtTexture.mjTEXTURE_SKYBOX
        ).tolist():
            _recolour(model, texture, *look.sky)
    if look.floor:
        textures = [*_textures(model, model.geom_matid[is_floor])]
        model.geom_rgba[is_floor, :3] = 1 if textures else look.floor[0]
        for texture in textures:
            _recolour(model, texture, *look.floor)
    if look.headlight:
        light = model.vis.headlight
        light.ambient[:], light.diffuse[:], light.specular[:] = look.headlight


def _textures(model: Any, materials: Any) -> Iterator[int]:
    used = model.mat_texid[materials[materials >= 0]]
    yield from np.unique(used[used >= 0])


def _recolour(model: Any, texture: int, bright: Colour, dark: Colour) -> None:
    start, channels = model.tex_adr[texture], model.tex_nchannel[texture]
    count = model.tex_height[texture] * model.tex_width[texture] * channels
    texels = model.tex_data[start : start + count].reshape(-1, channels)[:, :3]
    level = texels.mean(1, keepdims=True)
    share = (level - level.min()) / max(np.ptp(level), 1)
    texels[:] = 255 * (share * bright + (1 - share) * dark)
