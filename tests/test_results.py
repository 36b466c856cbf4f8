"""The files of results, and the page that is made from them."""

import runpy
import shutil
from pathlib import Path

import pytest

from crossmimic import UserError
from crossmimic.experiments.results import read_results

ROOT = Path(__file__).parents[1]
HEADER = "method,setting,preset,seed,steps,episodes,score,success,wall_s,cores,device,commit"
ROW = "laifo,full,fast,0,1000,20,67.2,,60,1,cpu,0123e45"


@pytest.fixture(scope="module")
def page():
    return runpy.run_path(ROOT / "scripts/results_page.py")["page"]


def test_the_page_is_up_to_date(page):
    written = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    assert written == page(), "Run: python scripts/results_page.py"


def test_the_page_pairs_runs_by_their_seeds(page, tmp_path):
    results = shutil.copytree(ROOT / "results", tmp_path / "results")
    rates = {
        "target-only": {0: 0.5, 1: 0.7, 2: 0.9},
        "target-only-unlimited": {3: 0.0, 2: 0.6, 1: 0.5, 0: 0.4},
    }
    rows = [
        f"{method},pusht-base,fast,{seed},9,10,1,{rate},{120 + 60 * seed},1,cpu,"
        for method, by_seed in rates.items()
        for seed, rate in by_seed.items()
    ]
    (results / "limits.csv").write_text("\n".join([HEADER, *rows]))
    (results / "real.csv").write_text(f"{HEADER}\ntarget-only,g1,fast,0,9,9,0.614,,,1,cpu,")
    text = page(results)
    assert "|`target-only`|70 (50, 70, 90)|2-4|" in text and "|`target-only`|0.61|" in text
    # The leads are 10, 20 and 30, and t is 4.303 at two degrees of freedom.
    assert f"`pusht-base` +20 ± {4.303 * 10 / 3**0.5:.0f}." in text


@pytest.mark.parametrize("text", [f"{HEADER}\n{ROW}\n", f"\ufeff{HEADER}\r\n{ROW}\r\n\r\n"])
def test_a_table_is_read(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert read_results(tmp_path / "a.csv") == [
        dict(zip(HEADER.split(","), ROW.split(","), strict=True))
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{HEADER}\n{ROW}".replace(",", ";").encode(), "Row 1 of .*a.csv"),
        (f"{HEADER}\n{ROW}\nTotal,,,,,,67.2,,,,,".encode(), "Row 2 of"),
        (f"{HEADER}\n{ROW.replace('.', ',')}".encode(), "Row 1 of"),
        (f"{HEADER}\n{ROW[:20]}".encode(), "Row 1 of"),
        (f"{HEADER}\n{ROW}".encode("utf-16"), "Cannot read .*a.csv"),
    ],
)
def test_a_damaged_table_is_refused(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_results(tmp_path / "a.csv")
