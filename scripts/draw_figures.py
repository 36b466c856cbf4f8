"""Draw the README's animation from a finished `crossmimic sweep walker --settings full`.

python scripts/draw_figures.py SWEEP_FOLDER
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import crossmimic
from crossmimic.core.online_settings import VisionSettings
from crossmimic.data.video import resample
from crossmimic.envs.registry import make_env
from crossmimic.report.pictures import beside_events
from crossmimic.training.rollout import play

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"
# Seconds 5 to 9 of an episode.
SHOWN, SCALE = slice(100, 180), 3
CAPTIONS = "the videos", "their events", "the learned policy", "its events"


def draw_walkers(sweep):
    filmed = list(resample(sweep / "walker-walk_full_100" / "episode_00000.mp4", 20, 64))
    with make_env("walker-walk") as env:
        policy = crossmimic.load_policy(sweep / "eb-laifo_full_fast_0")
        played = play(policy, env, seed=0, film_size=64).frames[::2]
    sides = [beside_events(frames[SHOWN], VisionSettings()) for frames in (filmed, played)]
    pictures = []
    for pair in zip(*sides, strict=True):
        pixels = np.concatenate(pair, 1).repeat(SCALE, 0).repeat(SCALE, 1)
        picture = Image.fromarray(np.pad(pixels, ((24, 0), (0, 0), (0, 0)), constant_values=255))
        for index, caption in enumerate(CAPTIONS):
            centre = (index + 0.5) * 64 * SCALE, 12
            ImageDraw.Draw(picture).text(centre, caption, "black", anchor="mm", font_size=15)
        pictures.append(picture)
    palette = pictures[-1].quantize(256, Image.Quantize.MAXCOVERAGE)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in pictures)
    first.save(PICTURES / "walker.gif", save_all=True, append_images=rest, duration=50, loop=0)


if __name__ == "__main__":
    draw_walkers(Path(sys.argv[1]))
