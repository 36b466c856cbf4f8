"""Where actions fall in the head camera's picture."""

import numpy as np

from crossmimic.core.types import Body
from crossmimic.kinematics.projection import Pinhole, TopView


def test_a_top_view_finds_x_and_y_by_name():
    names = "y", "grip", "x"
    (path,) = (
        TopView.of(Body(view_width=200), names).paths(np.array([[50, 1, 150]]), names).values()
    )
    assert path.tolist() == [[0.75, 0.25]]
    assert TopView.of(Body(), names) is None
    assert TopView.of(Body(view_width=200), ("x", "z")) is None


def test_a_pinhole_divides_by_depth_and_sees_nothing_behind_it():
    view = Pinhole((1, 2, 0.5, 0.4), ("left",))
    chunk = np.array([[0.5, -0.1, 2], [0, 0, -1]])
    paths = view.paths(chunk, ("left.x", "left.y", "left.z"))
    np.testing.assert_allclose(paths["left"], [[0.75, 0.3], [np.nan, np.nan]])
