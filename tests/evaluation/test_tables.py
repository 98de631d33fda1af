"""`ris-gym table`: its figures are the results', and users' text stays text."""

import csv
import html
import io
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from ris_eval import evaluate, save_result, table
from ris_eval.figures.sources import PACKAGED

NAMES = [
    r"a_b & 50% #1 $x$ {y} ~^ \input{z}",
    "[1] <b>*c*</b> | `d` www.e.org",
    "=1+1",
    "*é ß σ 中 --",
]


@pytest.fixture(scope="module")
def results():
    result = evaluate("random", "siso", 50)
    return [
        replace(result, agent=name, errors_m=result.errors_m * 10.0 ** (2 * index - 6))
        for index, name in enumerate(NAMES)
    ]


def test_csv_has_every_digit_and_no_formula(results):
    rows = list(csv.DictReader(io.StringIO(table(results, "csv"))))
    assert [row["agent"] for row in rows] == [*NAMES[:2], "'=1+1", NAMES[3]]
    assert [row["rank"] for row in rows] == ["1", "2", "3", "4"]
    figures = [float(rows[3][name]) for name in ("rmse_m", "rmse_low_m", "rmse_high_m")]
    assert figures == list(results[3].intervals["rmse_m"])


def test_markdown_renders_names_as_themselves(results):
    rendered = MarkdownIt().enable("table").render(table(results))
    for name in NAMES:
        assert f"<td>{html.escape(name)}</td>" in rendered
    assert f">{results[3].rmse_m:.3f} [" in rendered


def test_latex_escapes_names_and_sets_powers_of_ten(results):
    text = table(results, "latex")
    assert r"a\_b \& 50\% \#1 \$x\$ \{y\}" in text and r"\input" not in text
    assert r"{\times}10^{-6}$" in text and text.isascii()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on the PATH")
def test_latex_compiles_with_no_package(results, tmp_path):
    every = replace(results[0], agent="".join(map(chr, [*range(32, 0x180), *range(0x391, 0x3CA)])))
    body = table([*results, every], "latex") + table(PACKAGED / "control-bits.csv", "latex")
    document = rf"\documentclass{{article}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(document)
    latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(latex, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "Missing character" not in (tmp_path / "paper.log").read_text()


def test_a_sweep_gives_a_row_for_each_point_that_is_kept(command):
    with open(PACKAGED / "power.csv") as file:
        (row,) = (x for x in csv.DictReader(file) if (x["agent"], x["power_dbm"]) == ("vqc", "15"))
    kept = ("--agent=vqc", "--where=power_dbm=15.0", "--where=power_dbm=25", "--column=p99_m")
    header, _, first, _ = command("table", PACKAGED / "power.csv", *kept)[1].splitlines()
    assert header == "| Agent | Transmit power (dBm) | 99% (m) |"
    assert first.startswith(f"| vqc | 15 | {float(row['p99_m']):.3f} [")


def test_mistakes_get_one_message_and_nothing_is_overwritten(command, results):
    save_result(results[3], "a.json")
    Path("other.csv").write_text("agent,y\na,2\n")
    assert command("table", "a.json", "--out=t.tex")[0] == 0
    assert Path("t.tex").read_text().startswith(r"\begin{tabular}")
    for arguments, cause in [
        (["a.json", "--out=t.tex"], "t.tex"),
        (["a.json", "--format=word"], "latex"),
        (["a.json", "--column=rmse"], "rmse_m"),
        (["a.json", "--task=room"], "siso"),
        (["other.csv"], "ris-gym sweep"),
        (["gone.json"], "gone.json"),
    ]:
        status, out, err = command("table", *arguments)
        assert (status, out) == (2, "") and cause in err


def test_a_sweep_that_a_spreadsheet_saved_gives_the_same_table(tmp_path):
    with open(PACKAGED / "power.csv") as file:
        header, *rows = ([*row[:2], *row[3:], row[2]] for row in csv.reader(file))
    with open(tmp_path / "a.csv", "w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["Power"], map(str.title, header), *rows, []])
    assert table(tmp_path / "a.csv") == table(PACKAGED / "power.csv")
