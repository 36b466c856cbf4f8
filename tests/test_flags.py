"""The helps, the forms that flags take, and the flags that messages name."""

import ast
import functools
import re
import subprocess
import sys
from pathlib import Path

import pytest

import crossmimic
from crossmimic.algorithms.eb_laifo.config import ImitationSettings
from crossmimic.algorithms.egobridge.config import CotrainSettings, resolve
from crossmimic.cli.commands import PARSER
from crossmimic.cli.main import main
from crossmimic.core.settings import RunSettings
from crossmimic.data.mapping import ArmEntry, Entry

FLAG = r"--[a-z][a-z0-9-]*"
COMMANDS = PARSER._commands.choices
FLAGS = {
    command: {name: action for action in parser._actions for name in action.option_strings}
    for command, parser in COMMANDS.items()
}


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")

    def run(line):
        with pytest.raises(SystemExit, match="0"):
            main(line.split())
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("command", COMMANDS)
def test_help_fits_a_screen_and_help_all_has_every_flag(printed, command):
    everything, lines = printed(f"{command} --help-all"), printed(f"{command} -h").splitlines()
    assert lines[0].startswith(f"usage: crossmimic {command}")
    assert len(lines) <= 45 and max(map(len, lines)) <= 80
    assert sum(line.startswith("  --") for line in lines) <= 17
    listed = set(re.findall(r"--[a-z][\w-]*", everything))
    assert listed >= FLAGS[command].keys() - {"-h", "--help", "--help-all"}
    assert "%%" not in everything


def test_the_first_help_leads_with_the_two_routes(printed):
    text = printed("--help")
    assert re.findall(r"^  crossmimic (\w+)", text, re.MULTILINE) == ["imitate", "cotrain"]
    assert len(text.splitlines()) <= 45


def test_help_loads_nothing_heavy():
    program = """
import sys
sys.modules.update(torch=None, mujoco=None, gymnasium=None, av=None, numpy=None)
from crossmimic.cli.main import main
main(["imitate", "--help-all"])"""
    assert b"--learning-rate" in subprocess.check_output([sys.executable, "-c", program])


def test_help_gives_each_networks_default(printed):
    default = re.search(r"--steps N .*?Default: (.*?)\.\s", printed("cotrain -h"), re.DOTALL)[1]
    networks = "keypoints", "waypoints", "ensemble", "transformer"
    steps = [resolve("egobridge", "fast", {"policy": each}).steps for each in networks]
    expected = "{} (waypoints {}, ensemble {}, transformer {})".format(*steps)
    assert " ".join(default.split()) == expected


IMITATE, COTRAIN = "imitate --videos v --env e --out o", "cotrain --target t --out o"


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        (f"{IMITATE} --sensors", "sensors", []),
        (f"{IMITATE} --no-background", "background", False),
        (f"{IMITATE} --crop 1 2 3 4", "crop", ["1", "2", "3", "4"]),
        (f"{COTRAIN} --source a b --source c", "source", ["a", "b", "c"]),
        ("demo", "route", "video"),
    ],
)
def test_flags_take_their_documented_forms(line, name, value):
    assert getattr(PARSER.parse_args(line.split()), name) == value


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        (f"{IMITATE} --lerning-rate=1", "--lerning-rate (try --learning-rate"),
        (f"{COTRAIN} --sorce s", "--sorce (try --source"),
        (f"{IMITATE} --horizon 3", "--horizon (try --n-step)"),
        (f"{COTRAIN} --discount 1", "--discount (try --pair-discount)"),
        ("eval --episode 3 run", "--episode (try --episodes)"),
        ("eval one two", "Unknown argument two."),
        ("record --env e", "required: --episodes, --out"),
    ],
)
def test_a_wrong_flag_gets_one_line_with_the_nearest(cli, line, cure):
    out, err = cli(*line.split(), code=2)
    assert cure in err and err.count("\n") == 1 and not out


def test_a_flag_has_one_form_in_every_command():
    forms = {}
    for flags in FLAGS.values():
        for name, action in flags.items():
            assert forms.setdefault(name, action.nargs) == action.nargs, name


def test_the_routes_share_only_settings_that_mean_the_same():
    """Before adding a name here, read both descriptions."""
    alike = {"batch", "learning_rate", "perception", "size", "width"}
    shared = ImitationSettings.model_fields.keys() & CotrainSettings.model_fields.keys()
    assert shared - RunSettings.model_fields.keys() == alike


@functools.cache
def sentences():
    """Each text in the source, with `{}` for what an f-string fills in."""
    found = []
    for file in Path(crossmimic.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.JoinedStr):
                parts = [it.value if isinstance(it, ast.Constant) else "{}" for it in node.values]
                found.append((file, "".join(parts)))
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                found.append((file, node.value))
    return found


def test_every_flag_and_command_that_a_message_names_exists():
    known, wrong = {"--version"}.union(*FLAGS.values()), []
    for file, text in sentences():
        if file.parent.name == "cli" or " " not in text or re.search("pip install|ray start", text):
            continue
        wrong += [(file.name, it) for it in set(re.findall(FLAG, text)) - known]
        for command, rest in re.findall(r"`crossmimic ([a-z-]+)([^`]*)", text):
            if command not in FLAGS or set(re.findall(FLAG, rest)) - FLAGS[command].keys():
                wrong.append((file.name, command + rest))
    assert not wrong


def test_every_key_of_a_mapping_that_a_message_names_exists():
    texts = " ".join(text for _, text in sentences() if "--mapping" in text)
    keys = set(re.findall(r"`(?:[\w{}]+\.)?(\w+)(?:`| =)", texts))
    assert "head" in keys and keys <= {*Entry.model_fields, *ArmEntry.model_fields}
