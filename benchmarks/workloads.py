"""A short default run of each kind: it makes the data in `folder`, and returns the command."""

import copies

import crossmimic

UPDATES = "--steps", 600, "--eval-every", 200


def imitate(folder):
    crossmimic.record("walker-walk", folder / "videos", 2, look="full")
    data = "--videos", folder / "videos", "--env", "walker-walk"
    # The points on the curve have half the episodes and come twice as often, so they cost as usual.
    return "imitate", *data, "--steps", 15_000, "--eval-every", 5000, "--eval-episodes", 1


def keypoints(folder):
    return _cotraining(folder, "pusht", "pusht-circle")


def ensemble(folder):
    path = copies.lerobot(folder / "data", 4, 150, copies.picture(480, 640))
    return "cotrain", "--target", path, "--held-out", 0, *UPDATES


def transformer(folder):
    mapping = folder / "drawer/mapping.toml"
    return *_cotraining(folder, "drawer", "drawer-hand"), "--mapping", mapping


def _cotraining(folder, robot, person):
    for env in (robot, person):
        crossmimic.record(env, folder / env, 2)
    data = "--target", folder / robot, "--source", folder / person
    return "cotrain", *data, "--held-out", 0, *UPDATES


WORKLOADS = {each.__name__: each for each in (imitate, keypoints, ensemble, transformer)}
