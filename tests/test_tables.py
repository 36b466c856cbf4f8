"""The tables' files."""

import subprocess
import sys

import pytest

from crossmimic.algorithms.eb_laifo import config as imitation
from crossmimic.algorithms.egobridge import config as cotraining
from crossmimic.experiments.tables import TABLES, CotrainTable
from crossmimic.experiments.variants import cotraining_method, imitation_method


@pytest.mark.parametrize("name", TABLES)
def test_a_table_names_only_methods_and_settings_that_exist(name):
    table = TABLES[name]
    methods = [table.variant(each)[0] for each in table.seeds]
    if isinstance(table, CotrainTable):
        assert {cotraining_method(each)[0] for each in methods} <= {*cotraining.METHODS}
        return
    assert {*map(imitation_method, [*methods, *table.paper_methods])} <= {*imitation.METHODS}
    for setting in table.settings.values():
        assert {*setting.methods} <= {*table.seeds}
        given = {**table.presets.get("paper", {}), **setting.overrides}
        resolved = imitation.resolve("c-laifo", "paper", given).model_dump(mode="json")
        assert resolved.items() >= given.items()


@pytest.mark.parametrize("name", ["pusht", "drawer"])
def test_a_video_table_has_the_episodes_of_its_labelled_one(name):
    labelled, video = TABLES[name], TABLES[f"{name}-video"]
    filmed = tuple(each.model_copy(update={"format": "mp4"}) for each in labelled.sources)
    own = {"sources": filmed, "methods": video.methods, "seeds": video.seeds}
    assert video == labelled.model_copy(update=own)


def test_the_tables_are_listed_without_pytorch():
    program = "import sys, crossmimic.experiments.tables; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
