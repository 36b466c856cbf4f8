"""Between one body's real units and a network's."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from crossmimic.core import columns as named
from crossmimic.core.chunk_settings import ChunkSettings
from crossmimic.core.types import Body
from crossmimic.kinematics.projection import TopView
from crossmimic.ops.bounds import bounds_of

# The jitter of a parked arm must not be scaled up into a signal. In metres and radians.
_LEAST_SCALES = {
    name: least
    for side in named.SIDES
    for kind, least in ((named.POSITION, 0.003), (named.EULER, 0.02))
    for name in named.sided(side, kind)
}
# A state is cut off at this many times its spread, so that one sensor cannot drown the others.
_FURTHEST = 8


def shares_state(body: Body, target: Body, network: ChunkSettings) -> bool:
    """Whether the transformer reads `body`'s state as part of the target's, which loses nothing."""
    names = set(body.state_names)
    return network.share_state and bool(names) and names <= set(target.state_names)


def layout(body: Body, target: Body, network: ChunkSettings, tasks: Sequence[str] = ()) -> Body:
    """The components of `body`'s vectors. Only the transformer has a stem for each body's state."""
    has_own = network.policy == "transformer" and not shares_state(body, target, network)
    state = body if has_own else target
    names = *state.state_names, *(f"task: {each}" for each in tasks)
    return replace(body, action_names=target.action_names, state_names=names)


class Normalizer(nn.Module):
    """Vectors have the components of `layout`, and are NaN where `body` lacks one or has lost it.

    An action in `origins` is measured from the state of the name that is given there.
    The state's columns in `anchor` are scaled as the keypoints are, and not by their own spread.
    """

    own_actions: Tensor
    least_scales: Tensor
    origins: Tensor
    state_centre: Tensor
    state_scale: Tensor
    action_centre: Tensor
    action_scale: Tensor
    action_bounds: Tensor

    def __init__(
        self,
        body: Body,
        layout: Body,
        network: ChunkSettings,
        origins: Mapping[str, str],
        anchor: tuple[int, int] | None,
    ) -> None:
        super().__init__()
        self._anchor, self.layout = anchor, layout
        # The UNet's sampler clips its chunks to [-1, 1].
        self._by_range, self._by_step = network.policy == "unet", network.policy != "transformer"
        states, actions = self.layout.state_names, self.layout.action_names
        own = [place for place, name in enumerate(actions) if name in body.action_names]
        columns = [
            states.index(origins[name]) if name in origins and place in own else len(states)
            for place, name in enumerate(actions)
        ]
        self.register_buffer("own_actions", torch.tensor(own), persistent=False)
        self.register_buffer("least_scales", _least_scales(actions), persistent=False)
        self.register_buffer("origins", torch.tensor(columns), persistent=False)
        for name, shape in (("state", (len(states),)), ("action", (network.horizon, len(actions)))):
            self.register_buffer(f"{name}_centre", torch.zeros(shape))
            self.register_buffer(f"{name}_scale", torch.ones(shape))
        self.register_buffer("action_bounds", torch.zeros(2, len(actions)))

    def fit(self, state: Tensor, actions: Tensor) -> None:
        self.state_centre, self.state_scale = _centre_and_scale(state, self._by_range)
        self.state_scale = self.state_scale.maximum(_least_scales(self.layout.state_names))
        if self._anchor and (view := TopView.of(self.layout, self.layout.state_names)):
            self.state_centre[list(self._anchor)] = view.width / 2
            self.state_scale[list(self._anchor)] = view.width / 4
        moves = actions - self._origin(state)
        pooled = moves if self._by_step else moves.flatten(0, 1)
        centre, scale = _centre_and_scale(pooled, self._by_range)
        self.action_centre[:] = centre
        self.action_scale[:] = scale.maximum(self.least_scales)
        self.action_bounds = bounds_of(actions.flatten(0, 1))

    def widen(self, bounds: Tensor) -> None:
        """Admit the actions within `bounds` too, and leave the normalisation as it is."""
        (low, high), (least, most) = self.action_bounds, bounds
        self.action_bounds = torch.stack([low.minimum(least), high.maximum(most)])

    def state(self, state: Tensor) -> Tensor:
        return (
            ((state - self.state_centre) / self.state_scale)
            .nan_to_num()
            .clamp(-_FURTHEST, _FURTHEST)
        )

    def actions(self, actions: Tensor, state: Tensor) -> Tensor:
        return (actions - self._origin(state) - self.action_centre) / self.action_scale

    def for_pairing(self, actions: Tensor) -> Tensor:
        """Absolute actions, scaled by their range."""
        low, high = self.action_bounds
        return torch.nan_to_num(
            (2 * actions - low - high) / (high - low).maximum(10 * self.least_scales), 0, 0, 0
        )

    def real_actions(self, chunks: Tensor, state: Tensor, low: Tensor, high: Tensor) -> Tensor:
        """Between `low` and `high`, or no further out than the body is, so that it never jumps."""
        origin, is_relative = self._origin(state), self.origins < state.shape[1]
        low, high = (
            low.minimum(origin).where(is_relative, low),
            high.maximum(origin).where(is_relative, high),
        )
        actions = chunks * self.action_scale + self.action_centre + origin
        return actions.clamp(low, high).where(low <= high, 0)

    def _origin(self, state: Tensor) -> Tensor:
        padded: Tensor = nn.functional.pad(state, (0, 1))
        return padded[:, None, self.origins]


def _least_scales(names: Sequence[str]) -> Tensor:
    return torch.tensor([_LEAST_SCALES.get(name, 0.0) for name in names])


def _centre_and_scale(values: Tensor, by_range: bool) -> tuple[Tensor, Tensor]:
    if by_range:
        low, high = bounds_of(values)
        centre, scale = (low + high) / 2, (high - low) / 2
    else:
        centre = values.nanmean(0)
        scale = (values - centre).square().nanmean(0).sqrt()
    centre = centre.nan_to_num()
    # A constant stays one: rounding must not be scaled up into a signal.
    return centre, scale.where(scale > 1e-6 * centre.abs().clamp(min=1e-3), 1)
