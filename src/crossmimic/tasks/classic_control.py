"""Scripted experts for Gymnasium's classic tasks, as `record --expert` takes them."""

import math

import numpy as np

from crossmimic.core.types import Vector


def pendulum(observation: Vector) -> float:
    """Pump in the energy that standing upright takes, and then balance."""
    cosine, sine, speed = observation
    if cosine > 0.9:
        return float(-12 * math.atan2(sine, cosine) - 2.5 * speed)
    excess = speed**2 / 2 + 15 * (cosine - 1)
    return float(-np.copysign(1, speed) * np.clip(excess, -2, 2))


def mountain_car(observation: Vector) -> int:
    """Push with the motion, but turn as soon as the left slope has given enough."""
    position, speed = observation
    goes_right = speed > 0 or position < -0.9 or (speed == 0 and position < -0.48)
    return 2 if goes_right else 0


def acrobot(observation: Vector) -> int:
    """Twist the elbow against the shoulder's swing, which pumps it up."""
    *_, shoulder_speed, _ = observation
    return 2 if shoulder_speed < 0 else 0
