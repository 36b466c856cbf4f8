"""Damage to a run's files is noticed and named, and `resume` goes on from what is good."""

import shutil
from pathlib import Path

import kills
import pytest
import safetensors.torch
import torch

import crossmimic
from crossmimic.algorithms.ddpg.train import train_expert
from crossmimic.models.weights import read_tensors, write_tensors
from crossmimic.tools.resume import resume

RELEASED = Path(__file__).with_name("released") / "1"
TINY = {"width": 8, "update_from": 40, "eval_episodes": 1, "background": False}


def overwrite(file, byte=0, last=None):
    """The `last` bytes of the tensors, or all of them. The header stays valid."""
    content = file.read_bytes()
    count = last or len(content) - 8 - int.from_bytes(content[:8], "little")
    file.write_bytes(content[:-count] + bytes([byte]) * count)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    """With checkpoints of steps 60 and 80."""
    run = train_expert("toy:Slide-v0", tmp_path_factory.mktemp("runs") / "run", steps=60, **TINY)
    resume(run, steps=80)
    return run


@pytest.fixture
def run(unbroken, tmp_path):
    return shutil.copytree(unbroken, tmp_path / "run")


def test_no_changed_bit_gives_other_contents(tmp_path):
    tensors = {
        "step": torch.tensor(3),
        "half": torch.ones(2, 3, dtype=torch.bfloat16).T,
        "column": torch.ones(1, 4)[:, 0],
        "mask": torch.tensor([True, False]),
        "none": torch.zeros(4, 0),
    }
    write_tensors(file := tmp_path / "a.safetensors", tensors, {"spec": "width 8"})
    content, opened = file.read_bytes(), [read_tensors(file)]
    for place in {*range(0, len(content), 7), *range(len(content) - 26, len(content))}:
        changed = tmp_path / f"{place}.safetensors"
        changed.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        try:
            opened.append(read_tensors(changed))
        except crossmimic.UserError as error:
            assert f"{changed} is damaged" in str(error)
    for found, metadata in opened:
        torch.testing.assert_close(found, tensors, rtol=0, atol=0)
        assert metadata["spec"] == "width 8"


def test_overwritten_weights_are_named_and_resume_writes_them_again(cli, run, unbroken):
    overwrite(run / "policy.safetensors", 1, last=2)
    assert "policy.safetensors is damaged (its checksum" in cli("eval", run, code=2).err
    assert "written again" in cli("resume", run).err
    torch.testing.assert_close(kills.weights(run), kills.weights(unbroken), rtol=0, atol=0)


@pytest.mark.parametrize(
    "spoil",
    [overwrite, lambda file: file.write_bytes(bytes(file.stat().st_size)), Path.unlink],
    ids=["zeros", "zeros with the header", "gone"],
)
def test_resume_goes_on_from_the_last_good_checkpoint(cli, run, spoil):
    intact = shutil.copytree(run, run.with_name("intact"))
    (intact / "checkpoint.previous.safetensors").replace(intact / "checkpoint.safetensors")
    cli("resume", intact)
    spoil(run / "checkpoint.safetensors")
    said = cli("resume", run).err
    assert "checkpoint.safetensors is damaged" in said and "of step 60" in said
    torch.testing.assert_close(kills.weights(run), kills.weights(intact), rtol=0, atol=0)
    assert len([*run.glob("checkpoint*")]) == 2


def test_without_a_good_checkpoint_the_policy_is_left_alone(cli, run):
    for file in run.glob("checkpoint*"):
        overwrite(file)
    before, error = (run / "policy.safetensors").read_bytes(), cli("resume", run, code=2).err
    assert "checkpoint.safetensors is damaged" in error and "previous.safetensors is" in error
    assert (run / "policy.safetensors").read_bytes() == before


@pytest.mark.parametrize(("byte", "cause"), [(0, "zeros"), (0xFF, "NaN"), (0x7E, "no training")])
@pytest.mark.parametrize(("name", "command"), [("policy", "eval"), ("checkpoint", "resume")])
def test_a_file_without_a_checksum_must_be_plausible(cli, tmp_path, name, command, byte, cause):
    file = shutil.copytree(RELEASED / "expert", tmp_path / "run") / f"{name}.safetensors"
    assert "crc32" not in (safetensors.safe_open(file, "pt").metadata() or {})
    overwrite(file, byte)
    error = cli(command, file.parent, code=2).err
    assert f"{file} is damaged" in error and cause in error
