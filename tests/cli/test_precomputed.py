"""Similarities from square tables, matrix files and edge lists."""

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuap.cli.parser import parse
from gpuap.cli.problems.edges import best_links
from gpuap.cli.problems.load import load_job

x = np.array([0, 1.5, 2, 10, 11, 13])
NAMES = list("abcdef")
# Asymmetric, so that a transposed matrix would show.
S = -abs(x[:, None] - x) - 0.25 * np.tri(6, k=-1)
FRAME = pd.DataFrame(S, NAMES, NAMES)
PAIRS = [(i, k) for i in range(6) for k in range(6) if i != k]


def edges(names, separator=" ", pairs=PAIRS):
    return "".join(f"{names[i]}{separator}{names[k]}{separator}{S[i, k]}\n" for i, k in pairs)


def loaded(flags):
    job = load_job(parse(["cluster", "--precomputed", *flags.split()]))
    return job.X.toarray() if scipy.sparse.issparse(job.X) else job.X, job.names.tolist()


NUMBERS = [1, 2, 3, 4, 5, 6]
FORMS = {
    "bare": (FRAME.to_csv(header=False, index=False), NUMBERS),
    "named": (FRAME.to_csv(), NAMES),
    "named columns": (FRAME.to_csv(index=False), NAMES),
    "named rows": (FRAME.to_csv(header=False), NAMES),
    "shuffled columns": (FRAME[list("fbdcea")].to_csv(), NAMES),
    "numbered": (pd.DataFrame(S).to_csv(), list("012345")),
    "numbered with a corner": (pd.DataFrame(S).to_csv(index_label="point"), list("012345")),
    "decimal commas": (FRAME.to_csv(sep=";", decimal=","), NAMES),
    "empty diagonal": (FRAME.mask(np.eye(6, dtype=bool)).to_csv(), NAMES),
    "a column of notes": (FRAME.assign(note="ok").to_csv(), NAMES),
    "Frey and Dueck": (edges("123456"), list("123456")),
    "floats for points": (edges([f"{i:.18e}" for i in NUMBERS]), list("123456")),
    "large numbers": (
        edges([9, 10, 11, 200, 10**12, 10**13]),
        list(map(str, [9, 10, 11, 200, 10**12, 10**13])),
    ),
    "codes": (edges(["001", "007", "01", "07", "1", "7"]), ["001", "007", "01", "07", "1", "7"]),
    "named edges": ("from,to,score\n" + edges(NAMES, ",", PAIRS[::-1]), NAMES),
    "named edges without a header": (edges(NAMES, "\t"), NAMES),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(write, form):
    text, names = FORMS[form]
    write("s.txt", text)
    matrix, found = loaded("s.txt")
    np.testing.assert_array_equal(matrix, S)
    assert found == names


def test_matrix_files(gpuap):
    np.save("s.npy", S)
    scipy.sparse.save_npz("s.npz", scipy.sparse.csc_array(S))
    scipy.io.mmwrite("s.mtx", scipy.sparse.coo_array(S))
    for name in "s.npy", "s.npz", "s.mtx":
        np.testing.assert_array_equal(loaded(name)[0], S)
        assert gpuap.exemplars(f"cluster {name} --precomputed") == [2, 5]
    assert isinstance(loaded("s.npy")[0], np.memmap)


def test_distances(gpuap, write):
    write("d.csv", (-FRAME).to_csv())
    gpuap("cluster d.csv --precomputed")
    assert "--distances" in gpuap.err
    assert gpuap.exemplars("cluster d.csv --precomputed --distances --within 2.5") == ["b", "e"]
    np.save("d.npy", (-4 * S).astype(np.uint8))
    np.testing.assert_array_equal(loaded("d.npy --distances")[0], 4 * S)


@pytest.mark.parametrize("filler", [np.nan, 0])
def test_a_triangle_is_mirrored(gpuap, write, filler):
    write("s.csv", FRAME.where(np.tri(6, dtype=bool), filler).to_csv())
    assert "--undirected" in gpuap.error("cluster s.csv --precomputed")
    np.testing.assert_array_equal(loaded("s.csv --undirected")[0], np.minimum(S, S.T))


def test_one_way_pairs_need_a_direction(gpuap, write):
    write("e.txt", edges(NAMES, pairs=[(i, k) for i, k in PAIRS if i < k]))
    assert "--undirected" in gpuap.error("cluster e.txt --precomputed")
    np.testing.assert_array_equal(loaded("e.txt --undirected")[0], np.maximum(S, S.T))
    np.testing.assert_array_equal(loaded("e.txt --directed")[0], np.triu(S))


def test_blast_s_columns_repeats_and_self_hits(gpuap, write):
    hits = [
        ("p", "p", 0, 99),
        ("p", "q", 1e-9, 30),
        ("p", "q", 1e-20, 50),
        ("q", "p", 0, 40),
        ("r", "r", 0, 9),
    ]
    rows = [f"{a}\t{b}\t90.5\t" + "7\t" * 7 + f"{e}\t{bits}\n" for a, b, e, bits in hits]
    write("hits.tsv", "# BLASTP\n" + "# Query: next\n".join(rows))
    assert "--edges" in gpuap.error("cluster hits.tsv --precomputed")
    matrix, names = loaded("hits.tsv --edges 1,2,12")
    assert (matrix.tolist(), names) == ([[0, 50, 0], [40, 0, 0], [0, 0, 0]], ["p", "q", "r"])
    assert loaded("hits.tsv --edges 1,2,11 --distances")[0][0, 1] == -1e-20
    rows = gpuap.rows("cluster hits.tsv --precomputed --edges 1,2,11 --distances -p -1")
    assert [row["exemplar"] for row in rows] == ["p", "p", "r"]  # a distance of 0 is a link


def test_a_repeated_entry_of_a_matrix_file_is_not_added_up(write):
    write("s.mtx", "%%MatrixMarket matrix coordinate integer general\n2 2 3\n1 2 3\n1 2 4\n2 1 1\n")
    assert loaded("s.mtx")[0].tolist() == [[0, 4], [1, 0]]


@pytest.mark.parametrize("title", ["", "Protein\n"])
@pytest.mark.parametrize("points", [NAMES, "123456", "012345"])
def test_ids_order_the_points_and_add_isolated_ones(gpuap, write, points, title):
    write("e.txt", edges(points))
    write("ids.txt", title + "\n".join([*NAMES, "all alone"]))
    rows = gpuap.rows("cluster e.txt --precomputed --ids ids.txt")
    assert [row["exemplar"] for row in rows] == [*"bbbeee", "all alone"]
    write("ids.txt", "a\nb\n")
    assert "ids.txt lacks 4 points" in gpuap.error("cluster e.txt --precomputed --ids ids.txt")


def test_a_table_of_points_gives_their_columns(gpuap, write):
    write("s.csv", FRAME.to_csv())
    write("points.csv", "key,w\nf,99\ne,1\nd,1\nc,1\nb,1\na,1\n")
    rows = gpuap.rows("cluster s.csv --precomputed --ids points.csv --weight w -k 2")
    assert [(row["key"], row["exemplar"]) for row in rows] == list(
        zip("fedcba", "fffbbb", strict=True)
    )
    assert "--ids" in gpuap.error("cluster s.csv --precomputed --weight w")


def test_preference_files(gpuap, write):
    write("numbered.txt", edges("123456"))
    write("named.txt", edges(NAMES))
    write("p.txt", "-2\n-99\n-99\n-99\n-99\n-2\n-5\n")
    write("p.csv", "id,p\nf,-2\ne,-99\nd,-99\nc,-99\nb,-99\na,-2\n")
    flags = "--precomputed --preference-file"
    assert gpuap.exemplars(f"cluster numbered.txt {flags} p.txt") == ["1", "6", "7"]
    assert gpuap.exemplars(f"cluster named.txt {flags} p.csv") == ["f", "a"]
    assert "--ids" in gpuap.error(f"cluster named.txt {flags} p.txt")
    write("p.txt", "-2\n-3\n")
    assert "there is a point 6" in gpuap.error(f"cluster numbered.txt {flags} p.txt")


def test_features_are_not_taken_for_edges(gpuap, iris):
    iris.iloc[:, :3].to_csv("three.csv", index=False)
    for name in "iris.csv", "three.csv":
        assert "leave out --precomputed" in gpuap.error(f"cluster {name} --precomputed")


def test_an_incomplete_edge_is_named_or_counted(gpuap, write):
    write("e.csv", edges(NAMES, ",") + "a,z,oops\nb,,-1\n")
    assert "row 31 (line 31), column 'column3'" in gpuap.error("cluster e.csv --precomputed")
    assert gpuap.exemplars("cluster e.csv --precomputed --skip-incomplete") == ["b", "e", "z"]
    assert "2 incomplete edges" in gpuap.err


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.integers(-2, 2)), min_size=1),
    st.booleans(),
)
def test_each_pair_keeps_its_best_score(listed, undirected):
    expected = {}
    for i, k, s in listed + [(k, i, s) for i, k, s in listed] * undirected:
        if i != k:
            expected[i, k] = max(s, expected.get((i, k), s))
    i, k, s = np.array(listed).T
    links = best_links(scipy.sparse.coo_array((s * 1.0, (i, k)), (4, 4)), undirected).tocoo()
    assert dict(zip(zip(links.row, links.col, strict=True), links.data, strict=True)) == expected
