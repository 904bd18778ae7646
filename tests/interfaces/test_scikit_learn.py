"""What code that was written for scikit-learn's `KMeans` relies on."""

import copy
import pickle

import equiclust as ec
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from large_tables import PLAIN, assert_same
from oracles import blobs, by_expression, frame, normal, squared_distances
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks

X = np.exp(normal(300, 3))
WEIGHTS = np.random.default_rng(0).exponential(size=300) ** 3


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.usefixtures("routing")
def test_routed_weights_arrive_and_are_never_dropped_silently(method):
    scaler = StandardScaler().set_fit_request(sample_weight=False)
    with pytest.raises(UnsetMetadataPassedError):
        unset = method(3).set_fit_request(sample_weight=None)
        make_pipeline(scaler, unset).fit(X, sample_weight=WEIGHTS)
    model = method(3).set_fit_request(sample_weight="w").set_score_request(sample_weight="w")
    pipeline = clone(pickle.loads(pickle.dumps(make_pipeline(scaler, model))))
    rows = StandardScaler().fit_transform(X)
    expected = method(3).fit(rows, sample_weight=WEIGHTS)
    assert np.array_equal(pipeline.fit_predict(X, w=WEIGHTS), expected.labels_)
    assert np.array_equal(pipeline.fit_transform(X, w=WEIGHTS), expected.transform(rows))
    everything = [(np.arange(300), np.arange(300))]
    scores = cross_validate(model, rows, params={"w": WEIGHTS}, cv=everything)
    assert scores["test_score"] == [expected.score(rows, sample_weight=WEIGHTS)]


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("automatic", [True, False])
@pytest.mark.parametrize(
    "run",
    [
        lambda model, **weights: make_pipeline(model).fit(X, **weights).score(X, **weights),
        lambda model, **weights: cross_validate(model, X, params=weights, cv=2)["test_score"][0],
        lambda model, **weights: (
            GridSearchCV(model.set_fit_request(sample_weight=True), {}, cv=2)
            .fit(X, **weights)
            .best_score_
        ),
    ],
    ids=["pipeline", "cross_validate", "search"],
)
def test_weights_that_were_not_requested_count_or_are_refused_as_for_kmeans(method, run, automatic):
    def outcome(kind):
        try:
            return run(kind(2), sample_weight=np.full(300, 2.0)) / run(kind(2))
        except UnsetMetadataPassedError:
            return "refused"

    # scikit-learn has had this setting since 1.10.
    setting = {"enable_metadata_auto_requests"} & sklearn.get_config().keys()
    with sklearn.config_context(**dict.fromkeys(setting, automatic)):
        assert outcome(method) == ("refused" if outcome(KMeans) == "refused" else pytest.approx(2))


def test_a_request_without_routing_is_refused():
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        ec.NashKMeans().set_fit_request(sample_weight=True)


@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
    ],
)
@pytest.mark.filterwarnings("ignore:the model.*by position:equiclust.DataWarning")
def test_scikit_learns_checks_of_outputs(method, check):
    """Some give an array to a model of a frame, and the reverse, where `KMeans` warns too."""
    getattr(estimator_checks, check)(method.__name__, method(2))


def test_a_feature_union_keeps_the_rows_in_order():
    df = frame(X).to_pandas().sample(frac=1, random_state=0)
    union = clone(make_union(StandardScaler(), ec.NashKMeans(2)).set_output(transform="pandas"))
    found = union.fit_transform(df)
    assert found.index.equals(df.index)
    assert found.columns[-1] == "nashkmeans__nashkmeans1"
    np.testing.assert_array_equal(found.iloc[:, 3:], ec.NashKMeans(2).fit_transform(df))


def test_names_pass_through_pipelines_and_numbered_columns():
    pipeline = make_pipeline(ec.NashKMeans(2), StandardScaler()).fit(frame(X).to_pandas())
    assert pipeline.get_feature_names_out().tolist() == ["nashkmeans0", "nashkmeans1"]
    step = make_column_transformer((ec.NashKMeans(2, init=pd.DataFrame(X[:2, :2])), [0, 1]))
    assert step.set_output(transform="pandas").fit_transform(pd.DataFrame(X)).shape == (300, 2)


@pytest.mark.parametrize("output", [None, "default", "pandas", "polars"])
@pytest.mark.parametrize("convert", [pl.DataFrame.clone, pl.DataFrame.to_arrow])
def test_a_pipeline_names_the_columns_that_it_gives_for_polars(method, convert, output):
    table = convert(frame(X))
    for steps in ([method(2)], [method(2), StandardScaler()]):
        pipeline = make_pipeline(*steps).set_output(transform=output).fit(table)
        names = [f"{method.__name__.lower()}{cluster}" for cluster in range(2)]
        assert pipeline.get_feature_names_out().tolist() == names
        assert list(getattr(pipeline.transform(table), "columns", names)) == names


def test_either_package_catches_the_error_of_an_unfitted_model(method):
    with pytest.raises(ec.NotFittedError, match=f"{method.__name__} is not fitted") as caught:
        method(2).predict(X)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert isinstance(error, ec.NotFittedError)
        assert isinstance(error, NotFittedError)
        assert error.args == caught.value.args


def test_a_copy_and_a_refit_keep_their_configuration():
    model = copy.copy(ec.NashKMeans(2, init=frame(X[:2])).set_output(transform="polars"))
    assert isinstance(
        model.fit(X, None, 2.0).refit(X, sample_weight=2.0).transform(X), pl.DataFrame
    )


def test_a_pipeline_passes_sparse_rows_on(method):
    levels = pd.DataFrame(np.random.default_rng(0).integers(0, 5, (200, 3)))
    expected = method(4).fit_predict(OneHotEncoder().fit_transform(levels))
    pipeline = make_pipeline(OneHotEncoder(), method(4)).fit(levels)
    assert np.array_equal(pipeline.predict(levels), expected)
    assert pipeline.get_feature_names_out()[0] == f"{method.__name__.lower()}0"


@pytest.mark.parametrize("source", [np.random.RandomState, np.random.default_rng, np.random.seed])
def test_a_generator_gives_each_fit_a_seed_that_the_file_keeps(source, tmp_path):
    def fits():
        model = ec.NashKMeans(30, effort=0, random_state=source(1))
        return model, [model.fit(X).inertia_ for _ in range(3)]

    (model, first), (_, second) = fits(), fits()
    assert first == second
    assert len(set(first)) > 1
    model.save(tmp_path / "model")
    assert ec.load(tmp_path / "model").fit(X).inertia_ == first[-1]


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_more_starts_are_never_worse_and_the_labels_are_the_best_ones(init):
    table = frame(normal(300, 3) ** 2).with_columns(pl.when(pl.col("x") < 3).then("x"))
    models = [
        ec.NashKMeans(12, init=init, n_init=n, effort=0, scale="auto").fit(table)
        for n in range(1, 9)
    ]
    errors = [model.inertia_ for model in models]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < errors[0]
    assert all(model.labels_.equals(model.predict(table)) for model in models)


def test_random_starts_repeat_in_pieces_and_in_expressions(method, in_pieces):
    table, options = PLAIN[:3000], {"init": "random", "n_init": 2}
    expected = method(3, **options).fit(table)
    assert_same(in_pieces(method(3, **options).fit, table), expected)
    assert np.array_equal(
        expected.labels_, by_expression(method, table.reverse(), 3, **options)[::-1]
    )


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 1, 0, 2]])
def test_cluster_j_is_the_one_that_started_at_init_j(method, order):
    corners = np.array([[0, 0], [9, 0], [0, 9], [9, 9]])
    rows, truth = blobs(corners)
    rows, truth = rows[35:], np.argsort(order)[truth[35:]]
    assert np.array_equal(method(4, init=corners[order]).fit_predict(rows), truth)
    assert np.array_equal(
        method(4, init=lambda X, k, random_state: corners[order]).fit_predict(rows), truth
    )
    assert np.array_equal(ec.NashKMeans(4, init=truth).fit_predict(rows), truth)


def test_a_model_from_centres_keeps_them_exactly_and_in_order(method, tmp_path):
    centres = normal(4, 3) * [1, 1e-3, 1e3] + 0.1
    method.from_centers(frame(centres)).save(tmp_path / "model")
    model = ec.load(tmp_path / "model")
    assert np.array_equal(model.cluster_centers_, centres)
    np.testing.assert_allclose(
        model.transform(frame(X)).to_numpy() ** 2, squared_distances(X, centres)
    )
    assert model.predict(frame(centres)).to_list() == [0, 1, 2, 3]
    assert not frame(X).select(model.predict_expr("details"))["cluster"].struct["is_outlier"].any()
    assert repr(model).endswith("4 given centres")
    for name in ("labels_", "prototype_indices_", "components_", "explained_variance_"):
        assert not hasattr(model, name)
    with pytest.raises(AttributeError, match="from_centers"):
        model.cluster_centers_ = centres
    assert model.refit(frame(X)).prototypes_["cluster_size"].sum() == 300
    assert np.array_equal(
        method.from_centers(model.prototypes_["x", "y", "z"]).cluster_centers_, centres
    )


@pytest.mark.parametrize(
    ("centres", "options", "cause"),
    [
        ([[0], [0]], {}, "no two"),
        ([[0], [np.nan]], {}, "missing"),
        ([[0], [1]], {"scale": "log"}, "no scale="),
    ],
)
def test_centres_that_cannot_be_a_model_are_refused(centres, options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        ec.NashKMeans.from_centers(centres, **options)


def test_a_saved_model_from_random_rows_fits_as_it_did(tmp_path):
    model = ec.NashKMeans(9, init="random", n_init="auto").fit(X)
    model.save(tmp_path / "model")
    assert np.array_equal(ec.load(tmp_path / "model").fit(X).labels_, model.labels_)


def test_the_mean_of_standardised_rows_is_printed_as_zero():
    for dtype in (np.float32, np.float64):
        text = repr(ec.NashKMeans(3).fit((X - X.mean(axis=0)).astype(dtype)))
        assert text.count("(0)") == 9
