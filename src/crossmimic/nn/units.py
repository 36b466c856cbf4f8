"""Between one body's real units and a network's."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from crossmimic.core.settings import ChunkSettings
from crossmimic.core.types import Body, unnamed


def layout(body: Body, target: Body, network: ChunkSettings) -> Body:
    """The components of `body`'s vectors. Only the transformer has a stem for each body's state."""
    state = body if network.policy == "transformer" else target
    return Body(body.name, target.action_names, state.state_names, body.view_width)


class Units(nn.Module):
    """Vectors have the components of `layout`, and are NaN where `body` lacks one or has lost it.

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
        self._anchor, self.layout = anchor, layout(body, bodies[0], network)
        # The UNet's sampler clips its chunks to [-1, 1].
        self._by_range, self._by_step = network.policy == "unet", network.policy != "transformer"
        states, actions = self.layout.state_names, self.layout.action_names
        has_action = torch.tensor([name in body.action_names for name in actions])
        relative = _relative_components(bodies) if network.relative_actions else []
        origins = [
            states.index(name) if name in relative and name in body.action_names else len(states)
            for name in actions
        ]
        self.register_buffer("has_action", has_action, persistent=False)
        self.register_buffer("origins", torch.tensor(origins), persistent=False)
        for name, shape in (("state", (len(states),)), ("action", (network.horizon, len(actions)))):
            self.register_buffer(f"{name}_centre", torch.zeros(shape))
            self.register_buffer(f"{name}_scale", torch.ones(shape))
        self.register_buffer("action_bounds", torch.zeros(2, len(actions)))

    def fit(self, state: Tensor, actions: Tensor) -> None:
        self.state_centre, self.state_scale = _centre_and_scale(state, self._by_range)
        if self._anchor is not None and (width := self.layout.view_width):
            self.state_centre[list(self._anchor)] = width / 2
            self.state_scale[list(self._anchor)] = width / 4
        moves = actions - self._origin(state)
        centre, scale = _centre_and_scale(moves.flatten(0, 1), self._by_range)
        if self._by_step:
            # A hand's first step is no move at all, but for rounding.
            least = scale / 1000
            centre, scale = _centre_and_scale(moves, self._by_range)
            scale = scale.maximum(least)
        self.action_centre[:], self.action_scale[:] = centre, scale
        self.action_bounds = _bounds(actions.flatten(0, 1))

    def widen(self, actions: Tensor) -> None:
        """Admit `actions` too, and leave the normalisation as it is."""
        (low, high), (least, most) = self.action_bounds, _bounds(actions.flatten(0, 1))
        self.action_bounds = torch.stack([low.minimum(least), high.maximum(most)])

    def state(self, state: Tensor) -> Tensor:
        return ((state - self.state_centre) / self.state_scale).nan_to_num()

    def actions(self, actions: Tensor, state: Tensor) -> Tensor:
        return (actions - self._origin(state) - self.action_centre) / self.action_scale

    def for_pairing(self, actions: Tensor, state: Tensor, *, relative: bool) -> Tensor:
        """The network's own chunks if `relative`, and otherwise actions scaled by their range."""
        if relative:
            return self.actions(actions, state).nan_to_num()
        low, high = self.action_bounds
        return ((actions - (low + high) / 2) / ((high - low) / 2)).nan_to_num(0, 0, 0)

    def real_actions(self, chunks: Tensor, state: Tensor) -> Tensor:
        return chunks * self.action_scale + self.action_centre + self._origin(state)

    def _origin(self, state: Tensor) -> Tensor:
        padded: Tensor = nn.functional.pad(state, (0, 1))
        return padded[:, None, self.origins]


def _relative_components(bodies: Sequence[Body]) -> list[str]:
    """The actions that every body that has them can measure from a state of the same name."""
    names = bodies[0].action_names
    return [
        name
        for name in names
        if names != unnamed(len(names))
        and all(name in body.state_names for body in bodies if name in body.action_names)
    ]


def _bounds(values: Tensor) -> Tensor:
    """The least and the most, which are the wrong way round for a component that is never there."""
    low, high = values.nan_to_num(torch.inf).amin(0), values.nan_to_num(-torch.inf).amax(0)
    return torch.stack([low, high])


def _centre_and_scale(values: Tensor, by_range: bool) -> tuple[Tensor, Tensor]:
    if by_range:
        low, high = _bounds(values)
        centre, scale = (low + high) / 2, (high - low) / 2
    else:
        centre = values.nanmean(0)
        scale = (values - centre).square().nanmean(0).sqrt()
    centre = centre.nan_to_num()
    # A constant stays one: rounding must not be scaled up into a signal.
    return centre, scale.where(scale > 1e-6 * centre.abs().clamp(min=1e-3), 1)
