"""Time crossmimic's renderer beside dm_control's default, on the same walker poses.

Run it on an idle machine: python benchmarks/rendering.py
"""

import statistics
import time

from crossmimic.envs.scene import make_env

SIZE, FRAMES, ROUNDS = 64, 100, 5


def milliseconds(env, render):
    env.reset(seed=0)
    env.action_space.seed(0)
    spent = 0.0
    for _ in range(FRAMES):
        env.step(env.action_space.sample())
        start = time.perf_counter()
        render()
        spent += time.perf_counter() - start
    return 1000 * spent / FRAMES


def main():
    ours, stock = make_env("walker-walk", size=SIZE), make_env("walker-walk")
    # `stock` never uses our renderer, so its model keeps dm_control's quality settings.
    physics = stock.unwrapped._env.physics
    fast = statistics.median(milliseconds(ours, ours.render) for _ in range(ROUNDS))
    ours.close()
    default = statistics.median(
        milliseconds(stock, lambda: physics.render(SIZE, SIZE, camera_id=0)) for _ in range(ROUNDS)
    )
    print(f"dm_control {default:.2f} ms, crossmimic {fast:.2f} ms: {default / fast:.0f} times")


if __name__ == "__main__":
    main()
