"""Sparse matrices as users have them, and what a model of one can do."""

import pickle
import re
import zipfile

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from counts import counts
from equiclust._data import sparse as reading
from polars.testing import assert_frame_equal
from scipy import sparse

X = counts()
TERMS = [f"term{number}" for number in range(X.shape[1])]
both = pytest.mark.parametrize("kind", [ec.NashKMeans, ec.KMaxoids])
scales = pytest.mark.parametrize("scale", [None, "unit", "share"])


def untidy():
    """Each value in two halves beside a stored zero, in falling order, with 64-bit indices."""
    rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    order = np.argsort(np.tile(rows, 3) * 1000 - np.tile(X.indices, 3), kind="stable")
    values = np.concatenate([X.data / 2, X.data / 2, X.data * 0])[order]
    columns = np.concatenate([X.indices, X.indices, X.indices // 2])[order]
    return sparse.csr_array(
        (values, columns.astype(np.int64), 3 * X.indptr.astype(np.int64)), X.shape
    )


def wide(width):
    return sparse.csr_array((X.data, X.indices * (width // 120), X.indptr), (300, width))


FORMS = {
    **{name: X.asformat(name) for name in ("csc", "coo", "lil", "dok", "bsr")},
    **{name: X.astype(name) for name in ("float32", "int64", "uint8", "longdouble")},
    "matrix": sparse.csr_matrix(X),
    "untidy": untidy(),
    "untidy coo": untidy().tocoo(),
}


@both
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model_and_is_not_changed(kind, form):
    given, expected = FORMS[form], kind(5).fit(X)
    before = pickle.dumps(given)
    model = kind(5).fit(given)
    assert model.cluster_centers_.tobytes() == expected.cluster_centers_.tobytes()
    assert np.array_equal(model.predict(given), expected.labels_)
    assert pickle.dumps(given) == before


@pytest.mark.parametrize(
    ("value", "scale", "message"),
    [(np.nan, None, "is NaN"), (np.inf, "unit", "finite"), (-1, "share", "0 or more")],
)
def test_a_bad_value_is_named(value, scale, message):
    bad = X.tolil()
    bad[7, 3] = value
    model = ec.NashKMeans(3, scale=scale).fit(X, feature_names=TERMS)
    with pytest.raises(ValueError, match=f"column 'term3', row 7 .*{message}"):
        model.predict(bad)
    with pytest.raises(ValueError, match=f"column 3, row 7 .*{message}"):
        model.fit(bad)


@both
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m.fit(X[:0]), ValueError, "0 rows"),
        (lambda m: m.fit(X[:, :0]), ValueError, "0 feature"),
        (lambda m: m.fit(X * 0), ValueError, "only 1 distinct rows"),
        (lambda m: m.fit(X * 1j), ValueError, "Complex"),
        (lambda m: m.fit(X, sample_weight=-np.ones(300)), ValueError, "weight in row 0"),
        (lambda m: m.fit(X, id="name"), TypeError, "name columns"),
        (lambda m: m.fit(X, feature_names=["a"]), ValueError, "each of the 120 columns"),
        (lambda m: m.fit(X, feature_names=["a"] * 120), ValueError, "'a' 120 times"),
        (lambda m: m.fit(pl.DataFrame({"a": [1]}), feature_names=["b"]), TypeError, "a matrix"),
        (lambda m: m.fit(X).predict(X[:, :5]), ValueError, "X has 5 features"),
        (lambda m: m.fit(wide(30_000_000)), ValueError, "limit of 20000000"),
        (lambda m: m.fit(wide(10**6)).to_sql(), ValueError, "dense form.*stay sparse"),
        (lambda m: m.partial_fit(wide(10**6)), ValueError, "dense form.*stay sparse"),
        (lambda m: m.set_params(scale="log").fit(wide(10**7)), ValueError, "24.0 GB.*stay sparse"),
    ],
)
def test_refusals_name_the_cause(kind, call, error, message):
    with pytest.raises(error, match=message):
        call(kind(3))


@both
@scales
def test_sparse_rows_are_scored_as_dense_ones_are(kind, scale):
    model, new = kind(6, scale=scale).fit(X), counts(seed=1)
    new.data *= np.random.default_rng(0).uniform(1, 2, new.nnz)
    np.testing.assert_allclose(model.transform(new), model.transform(new.toarray()), 1e-9, 1e-12)
    assert np.array_equal(model.predict(new), model.predict(new.toarray()))
    assert model.score(new) == pytest.approx(model.score(new.toarray()))
    distances, clusters = model.nearest(new, 3)
    np.testing.assert_allclose(distances, np.sort(model.transform(new))[:, :3])
    np.testing.assert_allclose(distances, np.take_along_axis(model.transform(new), clusters, 1))
    assert model.predict(new[:0]).shape == (0,)


@both
@scales
@pytest.mark.parametrize("of", ["members", "prototype"])
def test_the_profile_is_that_of_the_dense_rows(kind, scale, of):
    table = counts(900, length=30)
    table.data *= np.random.default_rng(0).uniform(1, 2, table.nnz)
    table = table[np.diff(table.indptr) > 0]
    model = kind(70, scale=scale).fit(table, feature_names=TERMS).rename({65: "late"})
    dense = model.refit(table.toarray())
    assert np.array_equal(dense.labels_, model.labels_)
    assert_frame_equal(model.profile(3, of), dense.profile(3, of))
    most = dense.profile(120).sort("z_score", descending=True).filter(cluster="0")["feature"]
    assert re.findall(r"(term\d+) \S+ ↑", repr(model).splitlines()[2]) == most[:3].to_list()


def test_the_summary_and_the_report_lead_with_the_terms_that_a_cluster_has():
    # Half of the rows have term 0. The others have one of terms 1 to 4, or of 100 that say nothing.
    terms = np.r_[[0] * 300, np.resize([1, 2, 3, 4], 200), 5 + np.arange(100), [0] * 60]
    table = sparse.csr_array((np.r_[[1.0] * 600, [0] * 60], (np.arange(660), terms)))
    start = np.zeros((2, 105))
    start[0, 0] = start[1, 1:] = 1
    model = ec.NashKMeans(2, scale="unit", init=start).fit(table, feature_names=TERMS[:105])
    assert "↓" not in repr(model)
    page = model.report(table).html
    second = page.partition('href="#segment-1"')[2].partition("</li>")[0]
    assert re.findall(r"term\d+", second)[:2] == ["term1", "term2"]
    assert "known for" not in page
    side_by_side = page.partition("side by side")[2].partition("What drives")[0]
    assert set(re.findall(r"term\d+", side_by_side)) == set(TERMS[:5])


def test_mistakes_with_text_say_what_to_do():
    with pytest.raises(ValueError, match="TfidfVectorizer"):
        ec.NashKMeans(2).fit(["green tea", "black tea", "red paint"])
    with pytest.raises(TypeError, match="feature_names="):
        ec.NashKMeans(2).fit(X, features=TERMS)


@scales
@pytest.mark.parametrize("kind", ["central", "extreme"])
def test_exemplars_are_those_of_the_dense_rows(scale, kind):
    # Rows that share no column would tie.
    table = sparse.hstack([X, np.random.default_rng(0).random((300, 1))], "csr")
    model, eligible = ec.NashKMeans(4, scale=scale).fit(table), np.arange(300) % 3 > 0
    found = model.exemplars(table, 3, kind, eligible)
    assert_frame_equal(found, model.exemplars(table.toarray(), 3, kind, eligible)[:, :3])


@both
@scales
def test_a_saved_model_is_whole(kind, scale, tmp_path):
    model = kind(5, scale=scale).fit(X, sample_weight=2.0, feature_names=TERMS).rename({0: "a"})
    model.save(tmp_path / "model")
    for copy in (ec.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert repr(copy) == repr(model)
        assert copy.get_params() == model.get_params()
        assert copy.transform(X).tobytes() == model.transform(X).tobytes()
        assert copy.profile().equals(model.profile())
        assert copy.prototypes_.equals(model.prototypes_)
        assert copy.feature_names_in_.tolist() == TERMS


@both
def test_columns_that_no_row_has_cost_no_room(kind, tmp_path):
    table = wide(2**24)
    model = kind(5, scale="unit").fit(table)
    model.save(tmp_path / "model")
    loaded = ec.load(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 50_000
    assert np.array_equal(loaded.predict(table), model.labels_)
    assert loaded.transform(table).shape == (300, 5)
    assert loaded.exemplars(table).height == loaded.profile(1).height == 5
    assert "16777216 features" in repr(loaded)
    with zipfile.ZipFile(tmp_path / "model") as file:
        assert np.load(file.open("sparse/matrices/points/values.npy")).all()


def test_a_call_written_for_scikit_learn_stays_sparse():
    table = sparse.csr_matrix(wide(10**5))
    model = ec.NashKMeans(3, algorithm="lloyd", init=table[:3])
    expected = ec.NashKMeans(3, init=X[:3]).fit(X, sample_weight=X.sum(axis=1))
    assert model.fit(table, sample_weight=table.sum(axis=1)).inertia_ < 1.05 * expected.inertia_
    assert model.exemplars(table).columns == ["cluster", "rank", "row_index"]


def test_a_dense_model_scores_sparse_rows_in_pieces(method, monkeypatch):
    monkeypatch.setattr(reading, "_PIECE_VALUES", 120 * 70)
    model, dense = method(3, scale="standard"), X.toarray()
    if method is ec.FuzzyCMeans:
        model.set_params(fuzziness=1.02)
    assert np.array_equal(model.fit(X).labels_, model.fit(dense).labels_)
    assert np.array_equal(model.predict(X), model.labels_)
    np.testing.assert_allclose(model.transform(X), model.transform(dense))
    assert model.score(X, sample_weight=np.arange(300)) == model.score(dense, None, np.arange(300))
    bad = X.tolil()
    bad[75, 0] = np.inf
    with pytest.raises(ValueError, match=r"rows from 70, .*row 5"):
        model.predict(bad)


def test_what_has_no_sparse_form_works_on_the_dense_one():
    model, dense = ec.KMaxoids(4).fit(X, feature_names=TERMS), X.toarray()
    named = pl.DataFrame(dense, TERMS)
    assert np.array_equal(named.select(model.predict_expr()).to_series(), model.labels_)
    np.testing.assert_allclose(model.mixture(X), model.mixture(dense))
    assert model.describe(X).equals(model.describe(named))
    assert model.partial_fit(X).prototypes_["cluster_size"].sum() == 600


def test_a_dense_matrix_takes_names_too(method):
    dense = X.toarray()[:, :10]
    model = method(2, feature_weights={"term1": 2}).fit(dense, feature_names=TERMS[:10])
    assert set(model.profile()["feature"]) <= set(model.feature_names_in_) == set(TERMS[:10])
    assert np.array_equal(model.predict(dense), model.predict(pl.DataFrame(dense, TERMS[:10])))
    assert model.refit(dense).prototypes_.columns == model.prototypes_.columns
