"""Which columns are used, and for what."""

import numpy as np
import pytest
import scipy.sparse

from gpuap import AffinityPropagation

AS_IN_R = [8, 55, 70, 106, 113, 139]


def test_iris_s_exemplars_are_r_s(gpuap, iris):
    result = gpuap.json("cluster iris.csv")
    assert [cluster["exemplar"] for cluster in result["clusters"]] == AS_IN_R
    assert result["net_similarity"] == pytest.approx(-79.38)
    assert "Features (4): sepal_length, sepal_width, petal_length, petal_width" in gpuap.err
    assert "Known classes: species" in gpuap.err


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "X", "ID"])
def test_a_column_that_numbers_the_rows_is_the_id(gpuap, iris, name):
    iris.set_axis(range(1, 151)).to_csv("t.csv", index_label=name)
    assert gpuap.exemplars("cluster t.csv") == list(map(str, AS_IN_R))


def test_the_index_of_sorted_rows_is_still_the_id(gpuap, iris):
    iris.set_axis(np.arange(150)[::-1] * 1000).to_csv("t.csv")
    assert gpuap.exemplars("cluster t.csv") == [str((150 - row) * 1000) for row in AS_IN_R]


def test_codes_and_numbered_classes_are_no_features(gpuap, iris):
    iris["species"] = np.repeat([1, 2, 3], 50)
    iris.assign(zip=["01067", "99998"] * 75, shop_id=[5, 900] * 75, note="x", gap="").to_csv(
        "t.csv"
    )
    result = gpuap.json("cluster t.csv")
    assert result["features"] == list(iris)[:4]
    assert "Left out: zip (codes), shop_id (codes), note (text), gap (empty)" in gpuap.err


@pytest.mark.parametrize(
    "flags",
    [
        "--features PETAL_LENGTH,'Petal Width'",
        "--features petal_length --features 4",
        "--features petal_length:petal_width",
        "--ignore sepal_length,sepal_width",
        "--features 1:4 --ignore 1:2",
    ],
)
def test_choosing_features(gpuap, iris, flags):
    result = gpuap.json(f"cluster iris.csv {flags} -q 0")
    model = AffinityPropagation(quantile=0).fit(iris[["petal_length", "petal_width"]])
    assert result["net_similarity"] == model.net_similarity_
    assert list(result["left_out"]) == ["sepal_length", "sepal_width"]


def test_a_misspelt_column_gets_a_suggestion(gpuap, iris):
    assert "Did you mean 'species'?" in gpuap.error("cluster iris.csv --classes speceis")


@pytest.mark.parametrize("cell", ["", "n/a", "about 2", "inf", "2,5", "2 kg"])
def test_a_stray_cell_is_named_or_left_unlabelled(gpuap, write, cell):
    write("t.csv", f'Title\n\nname,x,y\na,0.5,0\nb,1.5,0\n\nc,"{cell}",0\nd,10,0\ne,11.5,1\n')
    message = gpuap.error("cluster t.csv")
    assert "row 3 (line 7), column 'x'" in message
    assert "--skip-incomplete" in message

    rows = gpuap.rows("cluster t.csv --skip-incomplete")
    assert [row["cluster"] for row in rows] == ["0", "0", "", "1", "1"]
    assert list(rows[2].values()) == ["c", cell, "0", "", "", ""]
    assert "1 incomplete row" in gpuap.err


def test_skipped_rows_keep_the_others_numbers(gpuap, write):
    write("t.csv", "x,y\n,0\n0,0\n1,0\n2,0\n")
    assert gpuap.exemplars("cluster t.csv --skip-incomplete -k 1") == [3]


def test_a_column_of_prices_is_not_taken_for_text(gpuap, write):
    write("t.csv", "x,price\n5,$1.50\n2,$3\n3,$9\n")
    assert "'$1.50' is not a number" in gpuap.error("cluster t.csv")


def test_true_and_false_are_one_and_zero(gpuap, write):
    write("t.csv", "x,flag\n0,TRUE\n0,false\n0,False\n")
    assert [row["similarity"] for row in gpuap.rows("cluster t.csv -k 1")] == ["-1", "0", "0"]


def test_standardize_is_r_s_scale(gpuap, iris):
    iris.assign(constant=0.1).to_csv("t.csv", index=False)
    X = iris.iloc[:, :4]
    model = AffinityPropagation().fit((X - X.mean()) / X.std())
    result = gpuap.json("cluster t.csv --standardize")
    assert result["net_similarity"] == pytest.approx(model.net_similarity_)


def test_weights_seeds_and_preferences(gpuap, write):
    write(
        "t.csv",
        "name,x,w,known,p\na,0,1,,-inf\nb,1,1,Red,-inf\nc,3,10,,inf\n"
        "d,20,10,red,-50\ne,21,1,,-50\nf,23,1,blue,inf\n",
    )
    base = "cluster t.csv --features x"
    assert gpuap.exemplars(f"{base} -p -50") == ["b", "e"]
    assert gpuap.exemplars(f"{base} -p -5e1 --weight W") == ["c", "d"]
    assert gpuap.exemplars(f"{base} --preference-column p") == ["c", "f"]
    clusters = [row["cluster"] for row in gpuap.rows(f"{base} -p -50 --seeds known")]
    assert clusters[1] == clusters[3] != clusters[5]
    assert "row 1 (line 2), column 'p'" in gpuap.error(f"{base} --weight p")


def test_the_library_s_errors_name_the_user_s_rows(gpuap, write):
    write("t.csv", "name,x,known,p\na,0,,-1\nb,1,red,inf\nc,3,red,inf\n")
    assert "Rows b and c" in gpuap.error("cluster t.csv --seeds known --preference-column p")


@pytest.mark.parametrize(
    ("flags", "clusters"), [("3", 2), ("1.9", 3), ("2 --measure manhattan", 2)]
)
def test_within_is_a_radius(gpuap, line, flags, clusters):
    assert gpuap.json(f"cluster line.csv --within {flags}")["n_clusters"] == clusters


def test_places_are_in_degrees_and_kilometres(gpuap, write):
    write("t.csv", "town,pop,Lat,Long\nW,5,0,179\nM,1,0,180\nE,90,0,-179\nFar,7,60,10\n")
    rows = gpuap.rows("cluster t.csv --lat lat --lon long --within 120")
    assert [row["exemplar"] for row in rows] == ["M", "M", "M", "Far"]
    assert float(rows[0]["similarity"]) == pytest.approx(-111.195, abs=1e-3)  # one degree
    assert gpuap.json("cluster t.csv --measure haversine --within 110")["n_clusters"] == 4
    assert "'179' is not a latitude" in gpuap.error("cluster t.csv --lat long --lon lat")


def test_the_commonest_spelling_wins(gpuap, write):
    groups = {
        "Microsoft Corporation": [
            "Microsft Corporation",
            "MICROSOFT CORPORATION.",
            "Microsoft Corp",
        ],
        "Walmart": ["WAL-MART", "Wal Mart", "Wallmart"],
        "Café Müller, Inc.": ["cafe muller inc"],
        "Oracle Corporation": ["Oracle", "Oracle L.L.C."],
        "Intel Corporation": [],
        "Riverside Depot 1": ["Riverside Depot #1"],
        "Riverside Depot 2": [],
    }
    pairs = [(name, best) for best, names in groups.items() for name in [*names, best, best]]
    write("t.csv", "vendor\n" + "".join(f"{name}\n" for name, _ in pairs))
    rows = gpuap.rows("cluster t.csv --text Vendor")
    assert [(row["vendor"], row["exemplar"]) for row in rows] == pairs
    assert all(0.7 <= float(row["similarity"]) <= 1 for row in rows)
    assert all(row["similarity"] == "1" for row in rows if row["vendor"] == row["exemplar"])


def test_a_bare_list_of_names_is_not_cut_at_its_commas(gpuap, write):
    names = ["Acme Inc", "Acme, Inc", "Globex, Ltd", "Store 12"]
    write("t.txt", "\n".join(names))
    assert "--no-header" in gpuap.error("cluster t.txt --text 1")
    assert [row["column1"] for row in gpuap.rows("cluster t.txt --text 1 --no-header")] == names


def test_an_empty_column_holds_no_classes(gpuap, write):
    write("t.csv", "x,label\n5,\n2,\n9,\n")
    assert gpuap.json("cluster t.csv")["left_out"] == {"label": "empty"}
    assert "no labels" in gpuap.error("cluster t.csv --classes label")


def test_weights_count_spellings_and_blank_names_are_skipped(gpuap, write):
    write("t.csv", "name,n\nWalmart,1\nWalmart,1\n,4\nWallmart,5\n")
    assert "row 3 (line 4), column 'name'" in gpuap.error("cluster t.csv --text name")
    rows = gpuap.rows("cluster t.csv --text name --weight n --skip-incomplete")
    assert [row["exemplar"] for row in rows] == ["Wallmart", "Wallmart", "", "Wallmart"]


def test_embeddings_with_a_list_of_ids(gpuap, write):
    X = np.array([[1, 0.1], [5, 0], [30, -3], [0.1, 2], [0, 9], [-1, 20]], np.float32)
    np.save("t.npy", X)
    scipy.sparse.save_npz("t.npz", scipy.sparse.csr_array(X))
    write("ids.txt", "Smith, Ann\nDoc 2\nDoc 3\nDoc 4\n007\nDoc 6\n")
    for name in "t.npy", "t.npz":
        assert gpuap.exemplars(f"cluster {name} --measure cosine --within 0.9") == [2, 5]
        assert gpuap.exemplars(f"cluster {name} --measure cosine --ids ids.txt") == ["Doc 2", "007"]
    write("ids.txt", "a\nb\n")
    assert "lists 2 points, but t.npy has 6 rows" in gpuap.error("cluster t.npy --ids ids.txt")
