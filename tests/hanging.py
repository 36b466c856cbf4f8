"""An environment that hangs as the variable HANG says: `method,seeds,manner,file to touch`."""

import ctypes
import os
import threading
from pathlib import Path

import gymnasium
import toy


class Hanging(toy.Slide):
    resets, hung = 0, False

    def reset(self, *, seed=None, options=None):
        self.resets += 1
        self.seeds = "training" if seed >= 2**32 else "scoring"
        self.hang_in("reset")
        return super().reset(seed=seed)

    def step(self, action):
        self.hang_in("step")
        return super().step(action)

    def close(self):
        if self.hung:
            threading.Event().wait()

    def hang_in(self, here):
        method, seeds, manner, file = os.environ.get("HANG", ",,,").split(",")
        if (method, seeds) != (here, self.seeds) or (seeds == "training" and self.resets < 4):
            return
        self.hung = manner == "also in close"
        Path(file).touch()
        if manner == "native":
            # Locked twice, it waits for ever, through any signal.
            mutex = ctypes.create_string_buffer(64)
            for _ in range(2):
                ctypes.CDLL(None).pthread_mutex_lock(mutex)
        threading.Event().wait()


gymnasium.register("Hanging-v0", Hanging, max_episode_steps=toy.STEPS)
