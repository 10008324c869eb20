"""A table gives the same cells however it was saved."""

import bz2
import csv
import gzip
import io
import lzma
import re
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gpuap.cli.files import source
from gpuap.cli.files.layout import Hints
from gpuap.cli.files.reading import read

NAMES = ["Zoë", "Saint-Étienne", "O\u2019Neil", "Big Town", "007", "NA"]
VALUES = [[1200.5, -0.25], [1201, 0.5], [1203.125, 1], [3400, 9.5], [3401.75, 8], [3404, 9]]
BODY = "".join(f"{name},{x},{y}\n" for name, (x, y) in zip(NAMES, VALUES, strict=True))
CLEAN = "name,x,y\n" + BODY
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def zipped(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return content.getvalue()


def quoted(separator):
    return "".join(
        separator.join(f'"{c}"' for c in row.split(",")) + "\n" for row in CLEAN.splitlines()
    )


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "thousands points": re.sub(r";(\d)(\d{3})", r";\1.\2", SEMICOLONS),
    "thousands commas": re.sub(r",(\d)(\d{3}[.\d]*)", r',"\1,\2"', CLEAN),
    "thousands spaces": re.sub(r";(\d)(\d{3})", ";\\1\u202f\\2", SEMICOLONS),
    "quoted decimal commas": quoted(",").replace(".", ","),
    "minus sign": CLEAN.replace("-0", "\u22120"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": quoted("   "),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252": SEMICOLONS.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "title": "Towns, 2024\n\n" + CLEAN,
    "padded title": "Towns,,\nRows,6,\n,,\n" + CLEAN,
    "comments": "# Saved by a tool, on a day, at a time, somewhere\n" + CLEAN + "# End\n",
    "Excel's separator line": "sep=;\n" + SEMICOLONS,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n", 2).replace("007", "  \n007") + ",,\n\n",
    "padded cells": CLEAN.replace(",", " ,  "),
    "padded quotes": quoted(", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators under the header": "name,x,y\n" + BODY.replace("\n", ",\n"),
    "totals": CLEAN + "Total,13810.375,27.75\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped("towns.csv", "__MACOSX/._towns.csv"),
}


def assert_is_the_table(table, header=("name", "x", "y")):
    assert list(table.columns) == list(header)
    assert table.text(header[0]).to_pylist() == NAMES
    np.testing.assert_array_equal(np.column_stack([table.values(c) for c in header[1:]]), VALUES)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(write, form):
    write("towns.dat", FORMS[form])
    assert_is_the_table(read("towns.dat", Hints()))


@pytest.mark.parametrize("form", ["semicolons and decimal commas", "Windows-1252", "title", "gzip"])
def test_standard_input_gives_the_clean_file_s_output(gpuap, write, monkeypatch, form):
    write("clean.csv", CLEAN)
    expected = gpuap.rows("cluster clean.csv")
    content = FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert gpuap.rows("cluster -") == expected
    assert [row["cluster"] for row in expected] == list("000111")


@pytest.mark.parametrize("title", ["", "Towns\n\n"])
def test_no_header_loses_no_row(write, title):
    write("t.csv", title + BODY)
    assert_is_the_table(read("t.csv", Hints()), ["column1", "column2", "column3"])


def test_r_s_write_table_has_no_name_over_the_row_names(write):
    write("t.txt", quoted(" ").replace('"name" ', ""))
    assert_is_the_table(read("t.txt", Hints()), ["row", "x", "y"])


def test_another_encoding_can_be_named(write):
    write("t.csv", "名前,x\n東京,1\n大阪,2\n".encode("cp932"))
    assert read("t.csv", Hints(encoding="cp932")).text("名前").to_pylist() == ["東京", "大阪"]


@pytest.mark.parametrize(
    ("text", "header", "rows"),
    [
        ("land,2019,2020\na,1.5,2.5\nb,2,3\nc,4,1\n", ["land", "2019", "2020"], 3),
        ("0,1,2\n.5,.1,.2\n.3,.4,.9\n.7,.2,.3\n", ["0", "1", "2"], 3),
        (",0,1\n0,.5,.1\n1,.3,.4\n2,.7,.2\n", ["row", "0", "1"], 3),
        ("x\n1,5\n2,25\n3,5\n", ["x"], 3),
        ("# x y\n1.5 2\n3 4\n", ["column1", "column2"], 2),
        ("#,x\n1,5\n2,7\n", ["#", "x"], 2),
        ("1,2\n3,4\n5,6\n", ["column1", "column2"], 3),
        ("NA,NA\n3,4\n5,6\n", ["column1", "column2"], 3),
        ("x,y\nNA,NA\n,5\n3,4\n5,6\n7,8\n", ["x", "y"], 5),
        ("x,x,\n1,2,3\n4,5,6\n", ["x", "x_2", "column3"], 2),
        ("x,y,note\n1,2\n3,4,hello\n5,6\n7,8\n", ["x", "y", "note"], 4),
        ("name,x\nShell,1\nBP,2\nTotal,7\n", ["name", "x"], 3),
        ('name,x\n"a\nb",1\n5" disk,2\n', ["name", "x"], 2),
    ],
)
def test_header_and_rows(write, text, header, rows):
    write("t.csv", text)
    table = read("t.csv", Hints())
    assert (list(table.columns), len(table)) == (header, rows)


@pytest.mark.parametrize(
    ("text", "cause", "flag", "first"),
    [
        ("x;y\n1.200;5\n3.400;6\n800;9\n", "1.200", "--decimal comma", "1200"),
        ("x;y\n1,200;5\n3,400;6\n800;9\n", "1,200", "--decimal comma", "1.200"),
        ('x,y\n"1,200",5\n"3,400",6\n800,9\n', "1,200", "--decimal point", "1200"),
        ("x\ty\n1.200\t5\n3.400\t6\n800\t9\n", "1.200", "--decimal comma", "1200"),
        ("gene,0,10,20\na,5,30,2\nb,9,4,25\nc,1,2,9\n", "line 1", "--header", "a"),
        ("gene,1 h,2 h\na,5,30\nb,9,4\nc,1,2\n", "line 1", "--header", "a"),
        ("land,2020\na,5\nb,9\nc,1\n", "line 1", "--header", "a"),
        ("x,2\n1,5\n3,6\n8,9\n", "line 1", "--header", "1"),
        ("400,410,420\n" + "1,3,2\n2,1,3\n3,2,2\n" * 2, "line 1", "--no-header", "400"),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(gpuap, write, text, cause, flag, first):
    write("t.csv", text)
    message = gpuap.error("cluster t.csv")
    assert cause in message
    assert flag in message
    assert next(iter(gpuap.rows(f"cluster t.csv {flag}")[0].values())) == first


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        ("\n \n", "no rows"),
        ("x,y\n", "no rows of data"),
        ("x,y\n1,2\n\n3,4,5\n6,7\n8,9\n", "line 4 has 3 cells"),
        ('x,name\n1,a\n2,"b\n3,c\n', "line 3: a quote"),
        ('name,x\na,1\n"b,2\nc,3\n', "line 3: a quote"),
        (gzip.compress(CLEAN.encode())[:-20], "cut short"),
        (pa.compress(CLEAN.encode(), "zstd", asbytes=True)[:-20], "cut short"),
        (b"\x28\xb5\x2f\xfd" + b"\xff" * 20, "damaged"),
        (zipped("a.csv", "b.csv"), "archive of 2 files"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81\x8d", "--encoding"),
        (b"PAR1\x15 and no more", "cannot be read as .parquet"),
        (b"\x93NUMPY\x01\x00", "cannot be read as .npy"),
        (b"\xd0\xcf\x11\xe0 and no more", "cannot be read as a workbook"),
        ("%%MatrixMarket matrix coordinate real general\n2000000000 2000000000 0\n", "limit"),
    ],
)
def test_a_broken_file_gets_its_cause(gpuap, write, content, cause):
    write("t", content)
    assert cause in gpuap.error("cluster t")


def test_unpacking_stops_at_the_limit(gpuap, write, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 10_000)
    write("t.gz", gzip.compress(b"1,2\n" * 10_000))
    assert "the limit" in gpuap.error("cluster t.gz")


def test_pickled_arrays_are_not_loaded(gpuap):
    np.save("t.npy", np.array([[{}, 1]], object))
    assert "cannot be read as .npy" in gpuap.error("cluster t.npy")


def test_workbooks(gpuap):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Towns")
    for row in [
        ["A title"],
        [],
        ["name", "x", "y"],
        *([n, *v] for n, v in zip(NAMES, VALUES, strict=True)),
    ]:
        sheet.append([None, *row])
    book.save("t.xlsx")
    assert_is_the_table(read("t.xlsx", Hints()))

    book.copy_worksheet(sheet)["C5"] = "oops"
    book.save("t.xlsx")
    assert "Towns, Towns Copy. Choose one with --sheet" in gpuap.error("cluster t.xlsx")
    assert_is_the_table(read("t.xlsx", Hints(sheet="TOWNS")))
    assert "row 2 (line 5), column 'x'" in gpuap.error("cluster t.xlsx --sheet 3")
    assert "no sheet 'z'" in gpuap.error("cluster t.xlsx --sheet z")


def test_parquet_with_an_index_and_with_vectors(gpuap):
    frame = pd.DataFrame(VALUES, pd.CategoricalIndex(NAMES, name="name"), ["x", "y"])
    frame.to_parquet("t.parquet")
    assert_is_the_table(read("t.parquet", Hints()))

    pd.DataFrame({"name": [*NAMES, "gap"], "vector": [*VALUES, None]}).to_parquet("v.parquet")
    assert "row 7, column 'vector'" in gpuap.error("cluster v.parquet")
    exemplars = gpuap.exemplars("cluster v.parquet --skip-incomplete")
    assert exemplars == gpuap.exemplars("cluster t.parquet") == ["Saint-Étienne", "007"]


@settings(
    derandomize=True, max_examples=150, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(
    rows=st.lists(
        st.tuples(
            st.text("ab ,;\"\t\né'|", max_size=6).map(lambda text: f"n{text}n"),
            st.floats(allow_nan=False, allow_infinity=False),
            st.floats(-9, 9).map(lambda x: round(x, 2)),
        ),
        min_size=1,
        max_size=8,
    ),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_comes_back(write, rows, separator, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([["name", "x", "y"], *rows])
    write("t.csv", text.getvalue())
    table = read("t.csv", Hints())
    cells = table.text("name").to_pylist(), table.values("x"), table.values("y")
    assert list(zip(*cells, strict=True)) == rows
