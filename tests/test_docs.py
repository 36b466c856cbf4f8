"""The manual's commands and links."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from crossmimic.cli.parser import build_parser
from crossmimic.experiments.tables import TABLES
from crossmimic.tools.record import record
from crossmimic.training.workers import Here

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *(str(each.relative_to(ROOT)) for each in sorted(ROOT.glob("docs/**/*.md")))]


def commands(page):
    """The arguments of each `crossmimic` in the page's shell blocks."""
    blocks = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL))
    lines = re.findall(r"crossmimic ([^>\n]*)", re.sub("#.*", "", blocks))
    return [*map(shlex.split, lines)]


def anchors(file):
    titles = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_command_parses():
    parser, found = build_parser(), [each for page in PAGES for each in commands(page)]
    assert len([*map(parser.parse_args, found)]) > 50


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    here = ROOT / page
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", here.read_text()):
        file = here.parent / path if path else here
        assert file.exists() and (not anchor or anchor in anchors(file)), (path, anchor)


def shrunk(name, *given):
    """The same command with the least data and training. Of a flag given twice, the last counts."""
    smaller = {
        "record": "--episodes 1 --max-steps 60",
        "eval": "--episodes 1",
        "imitate": "--preset smoke --steps 60",
        "cotrain": "--preset smoke --steps 2",
        "train-expert": "--steps 20 --eval-episodes 1 --no-background",
        "sweep": "--preset smoke --seeds 0",
    }
    command = [name, *given, *smaller.get(name, "").split()]
    if name == "sweep":
        table = TABLES[given[0]]
        for flag, choices in (("--methods", table.seeds), ("--settings", table.settings)):
            command += [flag, given[given.index(flag) + 1] if flag in given else min(choices)]
    return command


# These have tests of their own, in test_guide.py, test_clusters.py and the demos'.
ELSEWHERE = "docs/recordings.md", "docs/running.md", "demo", "serve"


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [each for each in PAGES if commands(each) and each not in ELSEWHERE]
)
def test_every_command_runs(page, cli, recordings, pusht_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.setattr("crossmimic.experiments.sweep.one_thread_pool", lambda _: Here())
    monkeypatch.setattr("crossmimic.algorithms.eb_laifo.head_start.KEPT", 1)
    shutil.copytree(recordings, "data")
    mapping = Path("data/mapping.toml").read_text().replace('["', '["data/')
    Path("mapping.toml").write_text(mapping.replace('urdf = "', 'urdf = "data/'))
    Path("pusht_cchi_v7_replay.zarr").symlink_to(pusht_data["pusht-circle"])
    for command in commands(page):
        if "videos/reach" in command and not Path("videos").exists():
            monkeypatch.setattr(sys, "argv", ["reach.py", "videos/reach"])
            runpy.run_path(ROOT / "examples/reach.py", run_name="__main__")
        for folder in {"videos/", "recordings/"} & set(command) if command[0] != "record" else ():
            if not Path(folder).exists():
                record("walker-walk", folder, 1, max_steps=60)
        if command[0] not in ELSEWHERE:
            cli(*shrunk(*command))
