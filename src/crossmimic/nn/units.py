"""Between one body's real units and a network's."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from crossmimic.core.settings import ChunkSettings
from crossmimic.core.types import Body, unnamed


class Units(nn.Module):
    """Vectors have the components of the first of `bodies`. Those that `body` lacks become 0.

    The state's columns in `anchor` are scaled as the keypoints are, and not by their own spread.
    """

    has_action: Tensor
    origins: Tensor
    state_centre: Tensor
    state_scale: Tensor
    action_centre: Tensor
    action_scale: Tensor
    action_bounds: Tensor

    def __init__(
        self,
        body: Body,
        bodies: Sequence[Body],
        network: ChunkSettings,
        anchor: tuple[int, int] | None,
    ) -> None:
        super().__init__()
        self._view_width, self._anchor = body.view_width, anchor
        # The UNet's sampler clips its chunks to [-1, 1].
        self._by_range = network.policy == "unet"
        states, actions = bodies[0].state_names, bodies[0].action_names
        has_action = torch.tensor([name in body.action_names for name in actions])
        origins = torch.zeros(len(states), len(actions))
        for name in _relative_components(bodies) if network.relative_actions else ():
            origins[states.index(name), actions.index(name)] = 1
        self.register_buffer("has_action", has_action, persistent=False)
        self.register_buffer("origins", origins * has_action, persistent=False)
        for name, shape in (("state", (len(states),)), ("action", (network.horizon, len(actions)))):
            self.register_buffer(f"{name}_centre", torch.zeros(shape))
            self.register_buffer(f"{name}_scale", torch.ones(shape))
        self.register_buffer("action_bounds", torch.zeros(2, len(actions)))

    def fit(self, state: Tensor, actions: Tensor) -> None:
        self.state_centre, self.state_scale = _centre_and_scale(state, self._by_range)
        if self._anchor is not None and self._view_width:
            self.state_centre[list(self._anchor)] = self._view_width / 2
            self.state_scale[list(self._anchor)] = self._view_width / 4
        moves = actions - self._origin(state)
        self.action_centre, self.action_scale = _centre_and_scale(moves, self._by_range)
        self.action_bounds = torch.stack(actions.flatten(0, 1).aminmax(dim=0))

    def state(self, state: Tensor) -> Tensor:
        return (state - self.state_centre) / self.state_scale

    def actions(self, actions: Tensor, state: Tensor) -> Tensor:
        return (actions - self._origin(state) - self.action_centre) / self.action_scale

    def for_pairing(self, actions: Tensor, state: Tensor, *, relative: bool) -> Tensor:
        """The network's own chunks if `relative`, and otherwise actions scaled by their range."""
        if relative:
            return self.actions(actions, state)
        centre, scale = _centre_and_scale(self.action_bounds, by_range=True)
        return (actions - centre) / scale

    def real_actions(self, chunks: Tensor, state: Tensor) -> Tensor:
        return chunks * self.action_scale + self.action_centre + self._origin(state)

    def _origin(self, state: Tensor) -> Tensor:
        # Not a matrix product, which autocast would round to 8 bits.
        return (state[..., None] * self.origins).sum(1)[:, None]


def _relative_components(bodies: Sequence[Body]) -> list[str]:
    """The actions that every body that has them can measure from a state of the same name."""
    names = bodies[0].action_names
    return [
        name
        for name in names
        if names != unnamed(len(names))
        and all(name in body.state_names for body in bodies if name in body.action_names)
    ]


def _centre_and_scale(values: Tensor, by_range: bool) -> tuple[Tensor, Tensor]:
    if not values.numel():
        return values[0].clone(), values[0].clone()
    if by_range:
        low, high = values.aminmax(dim=0)
        centre, scale = (low + high) / 2, (high - low) / 2
    else:
        scale, centre = torch.std_mean(values, 0, correction=0)
    # A constant stays one: rounding must not be scaled up into a signal.
    return centre, scale.where(scale > 1e-6 * centre.abs().clamp(min=1e-3), 1)
