"""The manual says what the code does: its commands, flags, links, names and figures."""

import csv
import re
import shlex
import statistics
from pathlib import Path

import lab
import pytest

import crossmimic
from crossmimic.cli.commands import PARSER
from crossmimic.data.mapping import ArmEntry, Entry
from crossmimic.experiments.tables import TABLES
from crossmimic.training.workers import Here

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *(str(each.relative_to(ROOT)) for each in sorted(ROOT.glob("docs/**/*.md")))]


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def commands(page):
    """The arguments of each `crossmimic` in the page's shell blocks."""
    blocks = "".join(re.findall(r"```sh\n(.*?)```", text(page), re.DOTALL))
    lines = re.findall(r"crossmimic ([^>\n]*)", re.sub("#.*", "", blocks))
    return [*map(shlex.split, lines)]


def anchors(file):
    titles = re.findall(r"^#+ (.*)", text(file), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_command_parses():
    parser, found = PARSER, [each for page in PAGES for each in commands(page)]
    assert len([*map(parser.parse_args, found)]) > 30


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    here = ROOT / page
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text(page)):
        file = here.parent / path if path else here
        assert file.exists() and (not anchor or anchor in anchors(file)), (path, anchor)


def test_the_readme_links_to_every_page():
    assert [page for page in PAGES[1:] if f"]({page})" not in text("README.md")] == []


def test_every_equation_stands_where_it_is_said_to():
    row = r"\]\((\S+\.py)\) \| `([\w.]+)` \|"
    found = [(page, *each) for page in PAGES for each in re.findall(row, text(page))]
    assert len(found) >= 9
    for page, file, name in found:
        source = text((ROOT / page).parent / file)
        for part in name.split("."):
            assert re.search(rf"(def|class) {part}\b", source), (page, name)


def test_every_key_of_the_mapping_is_described():
    keys = {*Entry.model_fields, *(f"right.{key}" for key in ArmEntry.model_fields)}
    page = text("docs/reference/mapping.md")
    assert [key for key in keys if not re.search(rf"`{key}[`.]", page)] == []


def test_every_public_name_is_described():
    names = [*crossmimic.__all__, *(f"ops.{name}" for name in crossmimic.ops.__all__)]
    page = text("docs/reference/api.md")
    assert [name for name in names if not re.search(rf"`{name}\b", page)] == []


@pytest.mark.parametrize(
    ("table", "setting", "method", "wording"),
    [
        ("walker", "full", "eb-laifo", "**{score:.0f}**"),
        ("walker", "full", "laifo-aug", "{score:.0f} for the strongest baseline"),
        ("untuned", "cartpole-swingup", "eb-laifo", "**{score:.0f}**"),
        ("untuned", "finger-spin", "eb-laifo", "**{score:.0f}**"),
        ("untuned", "ball_in_cup-catch", "eb-laifo", "**{score:.0f}**"),
        ("untuned", "walker-run", "eb-laifo", "**{score:.0f}**"),
        ("adroit", "hammer-color", "eb-laifo", "**{score:.0f}**"),
        ("adroit", "hammer-color", "task-only", "{score:.0f} without videos"),
        ("adroit", "hammer-color", "c-laifo", "{score:.0f} for `c-laifo`"),
        ("adroit", "door-color", "eb-laifo", "**{score:.0f}**"),
        ("adroit", "door-color", "eb-laifo-videos-only", "{score:.0f} from the videos alone"),
        ("adroit", "door-color", "task-only", "{score:.0f} without them"),
        ("peers-so101-pick", "so101-pick", "crossmimic", "**{success:.0%}**"),
        ("peers-so101-pick", "so101-pick", "act-small", "{success:.0%} for a small ACT"),
        ("real", "g1", "target-only", "**{score:.2f}** on a G1"),
        ("real", "cr5", "target-only", "**{score:.2f}** on a CR5"),
        ("pusht", "purple-mirrored", "cotrain", "**{success:.0%}**"),
        ("pusht", "purple-mirrored", "egobridge", "{success:.0%} with alignment"),
        ("pusht-video", "purple-mirrored", "egobridge-video", "**{success:.0%}**"),
        ("drawer", "held-out", "cotrain", "**{success:.0%}**"),
        ("drawer", "new-object", "cotrain", "**{success:.0%}**"),
        ("laundry", "all", "cotrain", "**{success:.0%}**"),
        ("drawer", "held-out", "egobridge", "{success:.0%} with alignment"),
        ("drawer", "held-out", "target-only", "{success:.0%} without the source"),
    ],
)
def test_the_headline_has_the_measured_figures(table, setting, method, wording):
    rows = csv.DictReader(text(f"results/{table}.csv").splitlines())
    seeds = [row for row in rows if (row["setting"], row["method"]) == (setting, method)]
    means = {
        column: statistics.mean(float(row[column] or 0) for row in seeds)
        for column in ("score", "success")
    }
    assert wording.format(**means) in text("README.md").replace("\N{MINUS SIGN}", "-")


def test_the_headline_has_the_mean_over_the_hands_tasks():
    rows = [*csv.DictReader(text("results/hands.csv").splitlines())]
    taught, alone = (
        statistics.mean(float(row["success"]) for row in rows if row["method"] == method)
        for method in ("cotrain", "target-only")
    )
    assert f"**{taught:.0%}** | {alone:.0%} from" in text("README.md")


def shrunk(name, *given):
    """The same command with the least data and training. Of a flag given twice, the last counts."""
    smaller = {
        "record": "--episodes 1 --max-steps 60",
        "eval": "" if "--data" in given else "--episodes 1",
        "imitate": "--preset smoke --steps 60",
        # A labeller that has seen one short episode finds any other unfamiliar.
        "cotrain": "--preset smoke --steps 2 --min-likeness 0",
        "train-expert": "--steps 20 --eval-episodes 1 --no-background",
        "sweep": "--preset smoke --seeds 0",
    }
    command = [name, *given, *smaller.get(name, "").split()]
    if name == "sweep":
        table = TABLES[given[0]]
        for flag, choices in (("--methods", table.seeds), ("--settings", table.settings)):
            command += [flag, given[given.index(flag) + 1] if flag in given else min(choices)]
    return command


def write_own_data(folder):
    def columns(index):
        joints = lab.reach(index, 60).joints["right"]
        return {"observation.state": joints[:-1], "action": joints[1:]}

    lab.write_lerobot_v2(folder, columns, episodes=4)


# These have tests of their own, in test_guide.py, test_task_reward.py, test_clusters.py,
# test_comparisons.py and the plugin for LeRobot.
ELSEWHERE = [
    f"docs/how-to/{name}.md"
    for name in ("recordings", "own-environment", "running", "lerobot", "comparing")
]
# What a page takes its reader to have done.
BEFORE = {
    "docs/how-to/footage.md": commands("docs/tutorials/imitate.md")[:1],
    "docs/how-to/deployment.md": commands("README.md")[:2],
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [each for each in PAGES if commands(each) and each not in ELSEWHERE]
)
def test_every_command_runs(page, cli, pusht_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("crossmimic.experiments.pool.processes", lambda *_, trains: Here())
    monkeypatch.setattr("crossmimic.algorithms.eb_laifo.warm_start.KEPT", 1)
    write_own_data(Path("data/mine"))
    Path("pusht_cchi_v7_replay.zarr").symlink_to(pusht_data["pusht-circle"])
    for command in BEFORE.get(page, []) + commands(page):
        cli(*shrunk(*command))
