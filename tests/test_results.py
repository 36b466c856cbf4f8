"""The tables of results, after a spreadsheet or an editor has saved them."""

import pytest

from crossmimic import UserError
from crossmimic.experiments.results import read_results

HEADER = "method,setting,preset,seed,steps,episodes,score,success,wall_s,cores,device,commit"
ROW = "laifo,full,fast,0,1000,20,67.2,,60,1,cpu,0123e45"


def backwards(line):
    return ",".join(reversed(line.split(",")))


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{HEADER}\r\n{ROW}\r\n,,,,,,,,,,,\r\n",
        f"{HEADER}\n  \n{ROW}".replace(",", ", "),
        f"{backwards(HEADER)}\n{backwards(ROW)}\n",
    ],
)
def test_a_table_that_was_saved_again_reads_the_same(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert read_results(tmp_path / "a.csv") == [
        dict(zip(HEADER.split(","), ROW.split(","), strict=True))
    ]


def test_an_empty_table_has_no_rows(tmp_path):
    (tmp_path / "a.csv").touch()
    assert read_results(tmp_path / "a.csv") == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{HEADER}\n{ROW}".replace(",", ";"), "begins with 'method;setting"),
        (f"{HEADER}\n{ROW}\nTotal,,,,,,67.2,,,,,", "no run's: 'Total"),
        (f"{HEADER}\n{ROW.replace('.', ',')}", "no run's: 'laifo"),
    ],
)
def test_any_other_table_is_refused_with_the_line(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        read_results(tmp_path / "a.csv")
