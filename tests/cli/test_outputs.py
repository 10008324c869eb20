"""What is written, and what is never lost."""

import csv
import os
import signal
import subprocess
import sys
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from gpuap import AffinityPropagation
from gpuap.cli.files import writing

NAMES = ["=1+1", "[red]x", "$a_$", "007", "@me", "\x1b[31m"]


@pytest.fixture
def awkward(write):
    rows = "".join(f"{name},{10 * i}.5,0{i}\n" for i, name in enumerate(NAMES))
    write("t.csv", "name,=x,code\n" + rows)


@pytest.fixture
def no_fit(monkeypatch):
    monkeypatch.setattr(AffinityPropagation, "fit", lambda *_: pytest.fail("the fit started"))


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv", pd.read_csv),
        ("OUT.TSV", pd.read_table),
        ("out.csv.gz", pd.read_csv),
        ("out.parquet", pd.read_parquet),
        ("out.xlsx", lambda name: pd.read_excel(name, engine="openpyxl")),
    ],
)
def test_the_output_is_the_input_plus_three_columns(gpuap, iris, name, read):
    gpuap(f"cluster iris.csv -o {name}")
    out = read(name)
    pd.testing.assert_frame_equal(out[iris.columns], iris)
    assert list(out)[5:] == ["cluster", "exemplar", "similarity"]
    assert out.groupby("cluster").exemplar.first().tolist() == [8, 55, 70, 106, 113, 139]
    X = iris.iloc[:, :4].to_numpy()
    assert out.similarity.to_numpy() == pytest.approx(-((X - X[out.exemplar - 1]) ** 2).sum(axis=1))
    assert sorted(os.listdir()) == sorted(["iris.csv", name])


def test_cells_keep_their_spelling(gpuap, write):
    write("t.csv", 'id,x,note\n007,1.50,"a, ""b""\nc"\n1e3,2e0,NA\n7.0,-3,\n')
    rows = gpuap.rows("cluster t.csv --id id -k 3")
    expected = [["007", "1.50", 'a, "b"\nc'], ["1e3", "2e0", "NA"], ["7.0", "-3", ""]]
    assert [list(row.values())[:3] for row in rows] == expected
    assert [row["exemplar"] for row in rows] == ["007", "1e3", "7.0"]
    assert list(gpuap.rows("cluster t.csv --id id --labels-only")[0])[:2] == ["id", "cluster"]


def test_an_earlier_result_is_kept_and_is_no_feature(gpuap, iris):
    gpuap("cluster iris.csv -o first.csv")
    rows = gpuap.rows("cluster first.csv")
    assert all(row["exemplar"] == row["exemplar_input"] for row in rows)


def test_names_stay_text_in_a_workbook(gpuap, awkward):
    gpuap("cluster t.csv -k 6 -o out.xlsx")
    header, *rows = openpyxl.load_workbook("out.xlsx").active.rows
    assert {cell.data_type for cell in header} == {"s"}
    assert [row[0].value for row in rows[:5]] == [row[4].value for row in rows[:5]] == NAMES[:5]
    assert {"".join(cell.data_type for cell in row) for row in rows} == {"snsnsn"}


def test_markup_and_line_ends_survive(gpuap):
    names = ["<r>a & b</r>", "a\rb", "c\nd"]
    pd.DataFrame({"name": names, "x": [5, 2, 9]}).to_parquet("t.parquet")
    assert [row["name"] for row in gpuap.rows("cluster t.parquet")] == names
    gpuap("cluster t.parquet -o out.xlsx")
    assert [row["name"] for row in gpuap.rows("cluster out.xlsx")] == names


def test_formulas_in_csv_are_disarmed_unless_verbatim(gpuap, awkward):
    rows = gpuap.rows("cluster t.csv -k 6")
    assert [row["exemplar"] for row in rows] == ["'=1+1", *NAMES[1:4], "'@me", NAMES[5]]
    assert "'=x" in rows[0]
    assert "5 cells" in gpuap.err
    assert [row["name"] for row in gpuap.rows("cluster t.csv --verbatim")] == NAMES


def test_names_stay_text_in_the_terminal(gpuap, awkward, write):
    shown = gpuap("cluster t.csv -k 6 --classes name")
    assert "[red]x" in shown
    assert "\x1b" not in shown
    write("t.csv", "[/x],y\n1,2\n\x1b[2J,3\n4,5\n")
    assert "column '[/x]': '\\x1b[2J'" in gpuap.error("cluster t.csv")


def test_pictures_take_any_names(gpuap, write):
    write("t.csv", "name,$a_$,$b^$\n$a_$,0,0\n$\\x$,1,1\n$_$,9,9\n東京,10,9\n")
    gpuap("cluster t.csv --plot a.png --heatmap b.SVG --dendrogram c.pdf --trace d.png")
    starts = [Path(name).read_bytes()[:4] for name in ("a.png", "b.SVG", "c.pdf", "d.png")]
    assert starts == [b"\x89PNG", b"<?xm", b"%PDF", b"\x89PNG"]


def test_the_cross_table_and_the_table_of_clusters(gpuap, iris):
    flags = "-q 0 --no-polish --crosstab cross.csv --cluster-table clusters.csv"
    result = gpuap.json(f"cluster iris.csv {flags}")
    counts = [[50, 0, 0], [0, 45, 12], [0, 5, 38]]
    assert result["crosstab"]["counts"] == counts
    assert result["crosstab"]["purity"] == pytest.approx(133 / 150)
    assert pd.read_csv("cross.csv", index_col="cluster").to_numpy().tolist() == counts
    assert pd.read_csv("clusters.csv")["size"].tolist() == [50, 57, 43]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-o line.csv", "would replace an input"),
        ("-o ./sub/../line.csv", "would replace an input"),
        ("-o link.csv", "would replace an input"),
        ("--preference-file p.csv -o p.csv", "would replace an input"),
        ("-o missing/out.csv", "no folder missing"),
        ("-o sub.csv", "is a folder"),
        ("-o out.doc", ".parquet or .xlsx"),
        ("-o ''", ".parquet or .xlsx"),
        ("--plot out.jpg", ".svg or .pdf"),
        ("--plot a.png --heatmap a.png", "two outputs"),
        ("-o - --json", "standard output"),
        ("--crosstab out.csv", "--classes"),
        ("-o out.xlsx", "a sheet holds at most 5 rows"),
    ],
)
def test_outputs_are_checked_before_the_fit(gpuap, line, write, no_fit, monkeypatch, flags, cause):
    monkeypatch.setattr(writing, "XLSX_ROWS", 5)
    write("p.csv", "-1\n" * 6)
    os.link("line.csv", "link.csv")
    os.mkdir("sub")
    os.mkdir("sub.csv")
    before = sorted(os.listdir())
    assert cause in gpuap.error(f"cluster line.csv {flags}")
    assert sorted(os.listdir()) == before


def test_an_input_on_standard_input_is_not_replaced(gpuap, line, monkeypatch):
    with open("line.csv") as file:
        monkeypatch.setattr("sys.stdin", file)
        assert "would replace an input" in gpuap.error("cluster - -o line.csv")


def disk_full():
    raise OSError(28, "No space left on device")


@pytest.mark.parametrize(
    ("mishap", "status"),
    [
        (disk_full, 2),
        (lambda: signal.raise_signal(signal.SIGINT), 130),
        (lambda: signal.raise_signal(signal.SIGTERM), 130),
    ],
)
@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_failed_write_leaves_the_old_file(gpuap, line, write, monkeypatch, mishap, status, name):
    def half_of_the_rows(columns):
        yield ["a"]
        mishap()

    monkeypatch.setattr(writing, "_rows", half_of_the_rows)
    write(name, "old")
    assert gpuap.run(f"cluster line.csv -o {name}") == status
    assert Path(name).read_text() == "old"
    assert sorted(os.listdir()) == ["line.csv", name]


def test_a_private_file_stays_private(gpuap, line, write):
    write("out.csv", "old")
    os.chmod("out.csv", 0o600)
    mode = os.stat("out.csv").st_mode
    gpuap("cluster line.csv -o out.csv")
    with open("out.csv") as file:
        assert len(list(csv.reader(file))) == 7
    assert os.stat("out.csv").st_mode == mode


def test_pictures_are_written_though_nobody_reads_the_summary(line):
    reader, writer = os.pipe()
    os.close(reader)  # as `| head` does
    command = [sys.executable, "-m", "gpuap", "cluster", "line.csv", "--plot", "line.png"]
    subprocess.run(command, stdout=writer)
    os.close(writer)
    assert Path("line.png").read_bytes().startswith(b"\x89PNG")
