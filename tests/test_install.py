"""What works without the simulators, and what a missing extra says."""

import ast
import importlib.metadata
import json
import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from crossmimic.cli.commands import PARSER
from crossmimic.core.errors import install_command

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "crossmimic"
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
COMMANDS = PARSER._commands.choices

# One process runs all the commands, since each import of PyTorch takes seconds.
WITHOUT_SIMULATORS = """
import contextlib, io, json, sys

for name in "dm_control gymnasium_robotics mujoco pygame pymunk shapely".split():
    sys.modules[name] = None
from crossmimic.cli.main import main

results = {}
for name, arguments in json.loads(sys.argv[1]).items():
    with contextlib.redirect_stdout(text := io.StringIO()), contextlib.redirect_stderr(text):
        try:
            code = main(arguments)
        except SystemExit as error:
            code = error.code
    results[name] = code, text.getvalue()
print(json.dumps(results))
"""


@pytest.fixture(scope="module")
def bare(recordings, tmp_path_factory):
    """Each command's exit code and output."""
    folder, robot = tmp_path_factory.mktemp("bare"), recordings / "robot"
    run, mapping = folder / "run", ("--mapping", recordings / "mapping.toml")
    data = "--target", robot, "--source", recordings / "person", *mapping
    commands = {
        "inspect": ["inspect", robot],
        "cotrain": ["cotrain", *data, "--preset", "smoke", "--out", run],
        "eval": ["eval", run, "--data", robot, *mapping],
        "serve": ["serve", run, "--dry-run", robot, *mapping],
        "doctor": ["doctor"],
        **{f"{name} --help": [name, "--help"] for name in COMMANDS},
        **{
            name: ["record", "--env", name, "--episodes", 1, "--out", folder / name]
            for name in ("walker-walk", "adroit-door", "pusht", "drawer", "walker-wlak")
        },
    }
    program = [
        sys.executable,
        "-c",
        WITHOUT_SIMULATORS,
        json.dumps({name: [*map(str, arguments)] for name, arguments in commands.items()}),
    ]
    return json.loads(subprocess.run(program, stdout=subprocess.PIPE, check=True).stdout)


@pytest.mark.parametrize(
    "name",
    ["inspect", "cotrain", "eval", "serve", *(f"{name} --help" for name in COMMANDS)],
)
def test_a_command_needs_no_simulator(bare, name):
    code, printed = bare[name]
    assert code == 0, printed


def test_the_doctor_finds_the_simulators_absent(bare):
    code, printed = bare["doctor"]
    found = [line.split()[:2] for line in printed.splitlines()]
    assert code == 0 and ["absent", "sim"] in found and ["absent", "renderer"] in found
    assert install_command("sim") in printed


@pytest.mark.parametrize("name", ["walker-walk", "adroit-door", "pusht", "drawer"])
def test_a_task_says_how_to_get_its_simulator(bare, name):
    code, printed = bare[name]
    assert code == 2 and install_command("sim") in printed


def test_a_misspelt_task_is_not_blamed_on_the_simulators(bare):
    assert "Did you mean 'walker-walk'" in bare["walker-wlak"][1]


def test_an_extra_is_installed_by_its_own_packages(tmp_path, monkeypatch):
    (info := tmp_path / "crossmimic-1.dist-info").mkdir()
    (info / "METADATA").write_text(
        'Name: crossmimic\nRequires-Dist: av\nRequires-Dist: ray; extra == "ray"\n'
        'Requires-Dist: mujoco>=3.3; extra == "sim"\nRequires-Dist: shapely; extra == "sim"\n'
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert install_command("sim").split(" && ") == [
        "pip install 'mujoco>=3.3' shapely",
        "pip install --no-deps dm_control",
    ]
    assert shlex.split(install_command("onnx")) == ["pip", "install", "-e", f"{ROOT}[onnx]"]


def test_every_import_is_a_declared_dependency():
    optional = [each for name, extra in EXTRAS.items() if name != "dev" for each in extra]
    declared = {
        canonicalize_name(Requirement(each).name)
        for each in (*PYPROJECT["project"]["dependencies"], *optional)
    }
    imported = set()
    for file in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {each.name.split(".")[0] for each in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.split(".")[0])
    # OpenCV comes under several names, and two are installed without their dependencies.
    imported -= {*sys.stdlib_module_names, "crossmimic", "cv2", "dm_control", "metaworld"}
    homes = importlib.metadata.packages_distributions()
    assert not {
        name
        for name in imported
        if declared.isdisjoint(map(canonicalize_name, (name, *homes.get(name, ()))))
    }


def test_every_data_file_ships():
    patterns = PYPROJECT["tool"]["setuptools"]["package-data"]["crossmimic"]
    shipped = {file for pattern in patterns for file in SOURCE.glob(pattern)}
    files = (file for file in SOURCE.rglob("[!.]*.*") if "__pycache__" not in file.parts)
    assert {file for file in files if file.suffix != ".py"} == shipped


def test_simulators_are_imported_on_use_and_print_nothing():
    program = """
import sys
from crossmimic.envs.scene import make_env

assert not {"dm_control", "mujoco", "pymunk", "torch"} & sys.modules.keys()
for name in "walker-walk adroit-door Pendulum-v1 Hopper-v4 gymnasium_robotics:Reacher-v5".split():
    with make_env(name) as env:
        env.reset(seed=0), env.step(env.action_space.sample()), env.render()
"""
    chosen = ("DISPLAY", "WAYLAND_", "MUJOCO_", "PYGAME_", "SDL_")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(chosen)}
    done = subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.skipif(sys.platform != "linux", reason="Triton and Mesa meet only on Linux")
def test_triton_is_loaded_before_mesas_llvm_and_apart_from_it(tmp_path):
    """The other order ends in a segmentation fault, with PyTorch's usual Linux build."""
    (tmp_path / "triton.py").write_text(
        "import os, sys\n"
        "print('libLLVM' in open('/proc/self/maps').read())\n"
        "print(sys.getdlopenflags() & os.RTLD_DEEPBIND)"
    )
    program = (
        "from crossmimic.envs.scene import make_env\n"
        "env = make_env('cartpole-balance'); env.reset(); env.render(); import triton"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True)
    assert done.stdout.decode().split() == ["False", str(os.RTLD_DEEPBIND)]
