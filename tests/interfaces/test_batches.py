"""`partial_fit`."""

import copy
import itertools
import pickle

import equiclust as ec
import numpy as np
import polars as pl
import polars.testing
import pytest
from oracles import SCALES, frame, normal, squared_distances
from sklearn.cluster import MiniBatchKMeans

RNG = np.random.default_rng(0)
TOPICS = np.sort(RNG.integers(30, size=9000))
SORTED = 1.2 * RNG.normal(size=(30, 12))[TOPICS] + normal(9000, 12)
SHUFFLED = RNG.permutation(SORTED)


@pytest.fixture(params=[ec.NashKMeans, ec.KMaxoids], ids=lambda kind: kind.__name__)
def learner(request):
    return request.param


def streamed(model, X, batches, **options):
    bounds = np.linspace(0, len(X), batches + 1).astype(int)
    for start, end in itertools.pairwise(bounds):
        assert model.partial_fit(X[start:end], **options) is model
    return model


def error(centres, X):
    return squared_distances(X, centres).min(axis=1).sum()


@pytest.mark.parametrize(
    ("X", "most"), [(SHUFFLED, 1.01), (SORTED, 1.02)], ids=["shuffled", "sorted"]
)
def test_a_stream_nears_the_fit_of_the_whole_and_beats_mini_batches(X, most):
    ours = error(streamed(ec.NashKMeans(20), X, 30).cluster_centers_, X)
    assert ours <= most * ec.NashKMeans(20).fit(X).inertia_
    assert ours < error(streamed(MiniBatchKMeans(20, random_state=0), X, 30).cluster_centers_, X)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("has_gaps", [False, True])
def test_clusters_that_lie_apart_end_with_the_figures_of_a_fit_of_all_rows(scale, has_gaps):
    rng = np.random.default_rng(1)
    X = (1 + 30 * np.eye(4)[rng.integers(3, size=600)]) * rng.uniform(1, 1.1, (600, 4))
    X[:, 3] = X[:, 0] + 2 * X[:, 1]
    X[(rng.random(X.shape) < 0.2 * has_gaps) & (np.arange(4) == 3)] = np.nan
    table = frame(X[:, :3]).with_columns(u=X[:, 3], w=rng.uniform(1, 5, 600))
    first = ec.NashKMeans(3, scale=scale).fit(table[:200], sample_weight="w")
    # A fit counts the weight of rows that have no direction, and a batch does not.
    is_exact = not (has_gaps and scale in ("share", "unit"))
    whole, model = first.refit(table), streamed(copy.copy(first), table[200:], 7)
    np.testing.assert_allclose(
        model.cluster_centers_, whole.cluster_centers_, rtol=1e-9 if is_exact else 1e-2
    )
    assert model.prototypes_["cluster_size"].equals(whole.prototypes_["cluster_size"])
    assert model.preprocessing_.equals(whole.preprocessing_)
    if is_exact:
        assert model.inertia_ == pytest.approx(whole.inertia_, rel=1e-6)
        pl.testing.assert_frame_equal(model.profile(), whole.profile())
        pl.testing.assert_frame_equal(model.prototypes_, whole.prototypes_)
    details = table.select(model.predict_expr("details")).unnest("cluster")
    assert details["is_outlier"].mean() < 0.01
    assert details["percentile"].mean() == pytest.approx(0.5, abs=0.1)


def test_labels_are_the_last_batchs_and_sizes_count_all_rows(learner):
    table = frame(SHUFFLED[:1000, :3])
    model = learner(4).partial_fit(table[:300]).rename({0: "first"})
    model.partial_fit(table[300:]).partial_fit(table[:1])
    assert model.labels_.equals(model.predict(table[:1]))
    assert model.prototypes_["cluster"].to_list() == ["first", "1", "2", "3"]
    assert model.prototypes_["cluster_size"].sum() == 1001
    assert "1,001 rows" in repr(model)


@pytest.mark.parametrize("rows", [300, 12_000])
def test_row_order_threads_and_chunks_change_nothing(learner, rows):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((rows * 3, 3)) < 0.05, np.nan, normal(rows * 3, 3).round(1))
    table = frame(X).with_columns(
        w=rng.integers(4, size=rows * 3),
        kind=pl.Series([*"abc"]).gather(rng.integers(3, size=rows * 3)),
    )
    one, other = learner(5, scale="auto", n_threads=1), learner(5, scale="auto", n_threads=3)
    for batch in table.iter_slices(rows):
        one.partial_fit(batch, sample_weight="w", decay=0.1)
        halves = [batch[rows // 2 :].reverse(), batch[: rows // 2].reverse()]
        other.partial_fit(pl.concat(halves, rechunk=False), sample_weight="w", decay=0.1)
        assert other.labels_.reverse().equals(one.labels_)
    assert np.array_equal(one.cluster_centers_, other.cluster_centers_)
    assert one.inertia_ == other.inertia_


def test_batches_may_have_any_number_of_rows(learner, tmp_path):
    X, model = 10 * np.eye(4)[np.arange(200) % 4] + 0.1 * normal(200, 4), learner(4)
    model.partial_fit(X[:0]).partial_fit(X[:1]).partial_fit(X[:1]).rename({0: "1"})
    assert model.labels_.tolist() == [0]
    model.save(tmp_path / "model")
    model = streamed(ec.load(tmp_path / "model"), X, 200).partial_fit(X[:0], decay=1)
    assert len(model.labels_) == 0
    assert sorted(model.predict(X[:4])) == [0, 1, 2, 3]
    assert model.prototypes_["cluster_size"].to_list() == [52, 50, 50, 50]


def test_a_first_batch_that_is_too_small_for_a_scale_warns():
    with pytest.warns(ec.DataWarning, match="first batch fixes the scaling .* only 5 rows"):
        ec.NashKMeans(2, scale="standard").partial_fit(normal(5))


@pytest.mark.parametrize(
    ("batch", "options", "message"),
    [
        ([[1.0, 2], [np.inf, 1]], {}, "'column_0', row 1 is inf"),
        ([[1.0, 2, 3]], {}, "has 3 features"),
        ([[1.0, 2], [1e200, 1]], {}, "too far"),
        ([[1.0, 2], [2, 1]], {"sample_weight": [1, -1]}, "weight in row 1 is -1"),
        ([[1e20, 2]], {"sample_weight": [1e300]}, "too large"),
        ([[1.0, 2]], {"decay": 1.5}, "from 0 to 1"),
    ],
)
def test_a_bad_batch_raises_and_leaves_the_model_as_it_was(learner, batch, options, message):
    X = SHUFFLED[:900, :2]
    model, expected = streamed(learner(3), X[:600], 2), streamed(learner(3), X, 3)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(batch, **options)
    assert model.partial_fit(X[600:]).prototypes_.equals(expected.prototypes_)


def test_a_stored_model_goes_on_and_holds_no_other_rows(learner, tmp_path):
    X = SHUFFLED[:4000]
    model, sizes = streamed(learner(8), X[:2000], 10), []
    model.save(tmp_path / "model")
    loaded, pickled = ec.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    assert (
        copy.deepcopy(model)
        .partial_fit(X[2000:])
        .prototypes_.equals(copy.copy(model).partial_fit(X[2000:]).prototypes_)
    )
    for stored in (loaded, pickled):
        streamed(stored, X[2000:], 10).save(tmp_path / "later")
        sizes.append((tmp_path / "later").stat().st_size)
    assert loaded.prototypes_.equals(pickled.prototypes_)
    assert loaded.prototypes_["cluster_size"].sum() == 4000
    assert max(sizes) < (tmp_path / "model").stat().st_size + 100
    assert error(loaded.cluster_centers_, X) < 1.05 * error(
        streamed(model, X[2000:], 10).cluster_centers_, X
    )


def test_a_weight_counts_as_so_many_rows_also_after_loading(tmp_path):
    ec.NashKMeans(1).fit([[0.0], [2.0]], None, [1e6, 3e6]).save(tmp_path / "model")
    model = ec.load(tmp_path / "model").partial_fit([[10.0], [99.0]], None, [4e6, 0])
    assert model.cluster_centers_.item() == pytest.approx(5.75)
    assert model.partial_fit(
        [[1.0]], None, [2e6], decay=0.75
    ).cluster_centers_.item() == pytest.approx(3.375)


@pytest.mark.parametrize(("decay", "step"), [(0.5, 0.3), (1, 40)])
def test_with_decay_the_prototypes_follow_a_drift(learner, decay, step):
    corners, model, numbers = 20 * np.eye(3), learner(3), []
    for batch in range(40):
        moved = corners + step * min(batch, 35)
        model.partial_fit(np.repeat(moved, 50, axis=0) + 0.3 * normal(150, 3, batch), decay=decay)
        numbers.append(model.predict(moved).tolist())
    assert squared_distances(moved, model.cluster_centers_).min(axis=1).max() < 4
    assert step > 1 or numbers == numbers[:1] * 40


def test_maxoids_are_rows_of_the_stream_and_no_row_of_the_last_batch_is_farther():
    table = frame(SHUFFLED[:3000, :3]).with_columns(name=pl.format("r{}", pl.int_range(3000)))
    model = streamed(ec.KMaxoids(4), table, 10, id="name")
    assert model.prototypes_[table.columns].equals(table[model.prototype_indices_])
    assert model.prototype_indices_.max() >= 300
    centres, last = model.cluster_centers_, SHUFFLED[2700:3000, :3]
    for cluster in range(4):
        members = np.vstack([centres[cluster], last[model.labels_.to_numpy() == cluster]])
        spreads = squared_distances(members, np.delete(centres, cluster, axis=0)).sum(axis=1)
        assert spreads.argmax() == 0


def test_known_centres_are_a_start():
    model = ec.NashKMeans.from_centers([[10.0], [0.0]]).partial_fit([[1.0], [3], [12]])
    np.testing.assert_allclose(model.cluster_centers_, [[12], [2]])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ec.NashKMeans(2, min_share=0.4), "size limits"),
        (ec.NashKMeans(2, algorithm="s-ibrc"), 'needs "auto"'),
        (ec.KMaxoids(2, trim=0.1), "takes no trim"),
        (ec.NashKMeans(2).fit(normal()).set_params(n_clusters=3), "n_clusters=2, which later"),
        (ec.NashKMeans(2).fit(frame(normal()).with_columns(g=1), by="g"), r"use model.group"),
    ],
)
def test_what_cannot_hold_over_batches_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.partial_fit(normal())


def test_the_first_batch_fixes_the_features_and_the_levels():
    table = frame(normal(100, 2)).with_columns(kind=pl.Series([*"ab"] * 50))
    model = ec.NashKMeans(2, scale="auto").partial_fit(table, features=["x", "kind"])
    with pytest.warns(ec.DataWarning, match="did not see: 'c'"):
        model.partial_fit(table.with_columns(kind=pl.lit("c")).head(5), features=["x", "kind"])
    with pytest.raises(ValueError, match="features are 'x', 'kind'"):
        model.partial_fit(table, features=["x", "y"])


@pytest.mark.parametrize("scale", ["auto", "standard"])
def test_a_column_that_was_constant_in_the_first_batch_takes_no_part(learner, scale):
    days = [
        frame(normal(100, 2, day)).with_columns(day=pl.date(2020, 1, 1 + day)) for day in range(3)
    ]
    model = learner(3, scale=scale).partial_fit(days[0])
    with pytest.warns(ec.DataWarning, match="'day' was constant when the scaling was learnt"):
        model.partial_fit(days[1]).partial_fit(days[2])
    assert model.predict(days[2].with_columns(day=pl.date(1999, 1, 1))).equals(model.labels_)
    assert model.inertia_ < 3000


def test_weights_that_a_file_could_not_keep_are_missed_aloud(tmp_path):
    table = frame(normal()).with_columns(w=2.0)
    ec.NashKMeans(2).partial_fit(table, sample_weight=pl.col("w") * 2).save(tmp_path / "model")
    with pytest.warns(UserWarning, match="weights that partial_fit does not have"):
        ec.load(tmp_path / "model").partial_fit(table)


def test_a_model_that_still_lacks_clusters_is_not_refitted():
    with pytest.raises(ValueError, match="only 2 of the 4 clusters"):
        ec.NashKMeans(4).partial_fit(normal(2)).refit(normal())
