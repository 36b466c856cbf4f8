"""Write docs/results.md from results/, with the prose of results.md.jinja."""

import argparse
import csv
import json
from collections import defaultdict
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image, ImageDraw
from scipy import stats

import crossmimic
from crossmimic.core.online_settings import VisionSettings
from crossmimic.data.video import resample
from crossmimic.envs.scene import make_env
from crossmimic.experiments.results import beside, read_curve, read_results
from crossmimic.report.pictures import beside_events
from crossmimic.training.rollout import play

ROOT = Path(__file__).parents[1]
PAGE, ANIMATION = ROOT / "docs/results.md", ROOT / "docs/pictures/walker.gif"
# Seconds 5 to 9 of an episode.
SHOWN, SCALE = slice(100, 180), 3
CAPTIONS = "the videos", "their events", "the learned policy", "its events"


class Scores:
    """One column of a table's rows; success is in percent."""

    def __init__(self, file, column="score", digits=0):
        self._file, self._rows, self._digits = file, read_results(file), digits
        # Method -> setting -> seed -> value.
        self._values = defaultdict(lambda: defaultdict(dict))
        self._minutes = defaultdict(list)
        for row in self._rows:
            method = row["method"] + ("" if row["preset"] == "fast" else f" ({row['preset']})")
            value = float(row[column]) * (100 if column == "success" else 1)
            self._values[method][row["setting"]][int(row["seed"])] = value
            if row["wall_s"]:
                self._minutes[method].append(round(float(row["wall_s"]) / 60))

    def table(self, *first):
        """Methods by settings. Those of either that are named come first."""
        methods = ordered(self._values, first)
        settings = ordered({row["setting"] for row in self._rows}, first)
        rows = [
            [f"`{method}`"]
            + [self._cell(self._values[method].get(each, {})) for each in settings]
            + [span(self._minutes[method])]
            for method in methods
        ]
        return self._dated(["Method", *(f"`{each}`" for each in settings), "Minutes"], rows)

    def over_time(self, pattern):
        """Each method's curve, whose points are by seconds."""
        rows = []
        for row in self._rows:
            curve = read_curve(self._file, row).items()
            points = (f"{pattern.format(score)} ({seconds / 60:.1f})" for seconds, score in curve)
            rows.append([f"`{row['method']}`", f"{int(row['steps']):,}", ", ".join(points)])
        return self._dated(["Method", "Updates", "Score (after so many minutes)"], rows)

    def time_to(self, goal):
        """When each method's curve, whose points are by seconds, first reaches `goal`."""
        rows = []
        for row in self._rows:
            curve = read_curve(self._file, row)
            first = next((seconds for seconds in curve if curve[seconds] >= goal), None)
            minutes = "not reached" if first is None else f"{first / 60:.1f}"
            end = f"{float(row['score']):.0f} ({int(row['wall_s']) / 60:.1f})"
            rows.append([f"`{row['method']}`", minutes, end, f"{int(row['steps']):,}"])
        return self._dated(["Method", f"Minutes to {goal}", "Last score (minutes)", "Steps"], rows)

    def _dated(self, header, rows):
        commit, *others = {row["commit"] for row in self._rows if row["steps"]}
        source = f"{1 + len(others)} commits" if others else f"the commit `{commit}`"
        return f"{markdown(header, rows)}\n\nThe runs are of {source}."

    def lead(self, method, control, among=None):
        """In each setting, paired by seed. `among` is the control's table, if it is another."""
        ours, theirs = self._values[method], (among or self)._values[control]
        return ", ".join(
            f"`{setting}` {interval([ours[setting][s] - theirs[setting][s] for s in seeds])}"
            for setting in ours
            if (seeds := sorted(ours[setting].keys() & theirs.get(setting, {}).keys()))
        )

    def reaching(self, method, score):
        """The share of each setting's episodes that score as much."""
        reached = defaultdict(list)
        for row in self._rows:
            if (row["method"], row["preset"]) == (method, "fast"):
                episodes = json.loads(beside(self._file, row, ".json").read_bytes())
                reached[row["setting"]] += [each >= score for each in episodes]
        return ", ".join(f"{np.mean(each):.0%}" for each in reached.values())

    def _cell(self, by_seed):
        values = [by_seed[seed] for seed in sorted(by_seed)]
        if not values:
            return ""
        mean, *each = (f"{value:.{self._digits}f}" for value in (np.mean(values), *values))
        return f"{mean} ({', '.join(each)})" if len(each) > 1 else mean


def ordered(names, first):
    return [each for each in first if each in names] + sorted(set(names) - set(first))


def interval(differences):
    """The mean and, of several, Student's 95% interval."""
    mean, count = np.mean(differences), len(differences)
    if count == 1:
        return f"{mean:+z.0f}"
    return f"{mean:+z.0f} ± {stats.t.ppf(0.975, count - 1) * stats.sem(differences):.0f}"


def span(values):
    return "-".join(map(str, sorted({min(values), max(values)}))) if values else ""


def markdown(header, rows):
    return "\n".join(f"|{'|'.join(row)}|" for row in (header, ["---"] * len(header), *rows))


def pairing(file):
    """Rule -> the percentage of pairs that agree in both, as in training."""
    with file.open(encoding="utf-8", newline="") as lines:
        rows = [*csv.DictReader(lines)]
    return {
        row["rule"]: round(100 * float(row["both"]))
        for row in rows
        if (row["speed"], row["candidates"]) == ("1", "16")
    }


def page(results=ROOT / "results"):
    template = jinja2.Template(
        Path(__file__).with_name("results.md.jinja").read_text(encoding="utf-8"),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    return template.render(
        scores=lambda name, *how, **named: Scores(results / f"{name}.csv", *how, **named),
        pairing=pairing(results / "drawer-pairing.csv"),
    )


def draw_walkers(sweep):
    """The README's animation."""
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
    first.save(ANIMATION, save_all=True, append_images=rest, duration=50, loop=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--animate",
        type=Path,
        metavar="FOLDER",
        help="also draw the README's animation, from `crossmimic sweep walker --out FOLDER`",
    )
    if sweep := parser.parse_args().animate:
        draw_walkers(sweep)
    PAGE.write_text(page(), encoding="utf-8")
