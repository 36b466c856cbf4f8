"""The task, on pymunk."""

from typing import Any

import gymnasium
import numpy as np
import pymunk
import shapely
from gymnasium.spaces import Box, Dict
from numpy.typing import NDArray

from crossmimic.core.errors import unknown_name
from crossmimic.core.types import Body
from crossmimic.tasks.pusht import scene
from crossmimic.tasks.pusht.picture import Painter
from crossmimic.tasks.pusht.scene import Points

Observation = dict[str, Any]

SOLVED_COVERAGE = 0.95
SUCCESS_SCORE = 0.9

_TICK, _TICKS_PER_STEP = 0.01, 10
_STIFFNESS, _DAMPING = 100, 20


class PushTEnv(gymnasium.Env[Observation, NDArray[np.float32]]):
    """The action is the place that the pusher is drawn to.

    The reward is the covered share of the goal, over 0.95 and at most 1. An episode's score is
    its best reward, and `is_success` in `info` says whether that has reached 0.9. A learned
    policy reads `pixels` and `agent_pos`; the poses (x, y, angle) are there for the demonstrator.
    """

    metadata = {  # noqa: RUF012
        "render_modes": ["rgb_array"],
        "render_fps": 10,
        "static_camera": True,
        "score": "best",
    }

    def __init__(self, task: str, look: str, size: int, render_mode: str | None) -> None:
        if look not in scene.LOOKS:
            raise unknown_name("look", look, scene.LOOKS)
        self._shape, paint = scene.PUSHERS[task], scene.LOOKS[look]
        self._painter = Painter(self._shape, paint, size)
        self._goal_pose, self._goal = paint.goal, _outline(paint.goal)

        self.render_mode = render_mode
        self.metadata = {
            **self.metadata,
            "body": Body(task, ("x", "y"), ("x", "y"), view_width=scene.SIDE),
            "task": "Push the T-shaped block onto the goal.",
        }
        self.action_space = Box(0, scene.SIDE, (2,), np.float32)
        # The pusher can shove the block through a wall.
        reach = 4 * scene.SIDE
        self.observation_space: Any = Dict(
            {
                "agent_pos": Box(-reach, reach, (2,), np.float64),
                "block_pose": Box(-reach, reach, (3,), np.float64),
                "goal_pose": Box(-reach, reach, (3,), np.float64),
                "pixels": Box(0, 255, (size, size, 3), np.uint8),
            }
        )

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self._space = pymunk.Space()
        # Nothing keeps its velocity: the block moves only while it is pushed.
        self._space.damping = 0
        self._add_walls()
        self._pusher, self._block = self._add_pusher(), self._add_block()

        # These draws and assignments are in the stock order, so a seed gives the stock start.
        random = self.np_random
        self._pusher.position = float(random.integers(50, 450)), float(random.integers(50, 450))
        self._block.position = float(random.integers(100, 400)), float(random.integers(100, 400))
        self._block.angle = random.uniform(-np.pi, np.pi)
        self._space.step(_TICK)
        self._best = 0.0
        return self._observe(), {}

    def step(
        self, action: NDArray[np.float32]
    ) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        target, pusher = pymunk.Vec2d(*map(float, action)), self._pusher
        for _ in range(_TICKS_PER_STEP):
            velocity = pusher.velocity
            pull = _STIFFNESS * (target - pusher.position) - _DAMPING * velocity
            pusher.velocity = velocity + pull * _TICK
            self._space.step(_TICK)

        observation = self._observe()
        coverage = _outline(observation["block_pose"]).intersection(self._goal).area
        coverage /= self._goal.area
        reward = min(coverage / SOLVED_COVERAGE, 1.0)
        self._best = max(self._best, reward)
        info = {"is_success": self._best >= SUCCESS_SCORE}
        return observation, reward, coverage > SOLVED_COVERAGE, False, info

    def render(self) -> Any:
        return self._pixels.copy()

    def _observe(self) -> Observation:
        position = np.array(self._pusher.position)
        pose = np.array([*self._block.position, self._block.angle % (2 * np.pi)])
        self._pixels = self._painter.draw(position, pose)
        return {
            "agent_pos": position,
            "block_pose": pose,
            "goal_pose": self._goal_pose.copy(),
            "pixels": self._pixels.copy(),
        }

    def _add_walls(self) -> None:
        for start, end in scene.WALLS:
            self._space.add(pymunk.Segment(self._space.static_body, start, end, scene.WALL_RADIUS))

    def _add_pusher(self) -> pymunk.Body:
        body, corners = pymunk.Body(body_type=pymunk.Body.KINEMATIC), self._shape.corners
        shape = pymunk.Poly(body, corners) if corners else pymunk.Circle(body, self._shape.radius)
        shape.friction = self._shape.friction
        self._space.add(body, shape)
        return body

    def _add_block(self) -> pymunk.Body:
        # The stock inertia counts the bar twice and the stem not at all.
        body = pymunk.Body(1, 2 * pymunk.moment_for_poly(1, scene.BAR))
        bar, stem = pymunk.Poly(body, scene.BAR), pymunk.Poly(body, scene.STEM)
        # pymunk multiplies the two sides' friction, so the pusher's alone decides.
        bar.friction = stem.friction = 1
        body.center_of_gravity = (bar.center_of_gravity + stem.center_of_gravity) / 2
        self._space.add(body, bar, stem)
        return body


def _outline(pose: Points) -> shapely.Polygon:
    left, right, *top = scene.BAR
    return shapely.Polygon(scene.placed([right, *top, left, *scene.STEM], pose))
