import equiclust as ec
import polars as pl
import pytest
from large_tables import partitions, two_workers
from oracles import BY_DISTANCE, METHODS, by_estimator, by_expression


@pytest.fixture(params=METHODS, ids=lambda method: method.__name__)
def method(request):
    return request.param


@pytest.fixture(params=BY_DISTANCE, ids=lambda method: method.__name__)
def by_distance(request):
    """The methods that label a row by its nearest prototype, and give each prototype a row."""
    return request.param


@pytest.fixture(params=[by_estimator, by_expression], ids=["estimator", "expression"])
def route(request):
    """Labels a frame through an estimator or an expression."""
    return request.param


@pytest.fixture(scope="module")
def client():
    with two_workers() as connected:
        yield connected


@pytest.fixture(params=["disk", "dask"])
def in_pieces(request):
    """Calls a model's `fit` or `refit` with a table in several batches or partitions."""
    if request.param == "disk":
        return lambda fit, table, **given: fit(table.lazy(), memory_limit="8MB", **given)
    client = request.getfixturevalue("client")
    return lambda fit, table, **given: fit(partitions(table), client=client, **given)


@pytest.fixture(params=["memory", "pandas", "disk", "dask", "choose_k", "expression", "transform"])
def fit(request):
    """Fits three clusters by one of the ways in."""
    way = request.param
    client = request.getfixturevalue("client") if way == "dask" else None

    def fit(table, features=None, weights=None, **options):
        model = ec.NashKMeans(3, **options)
        given = {"features": features, "sample_weight": weights}
        if way == "expression":
            features = pl.all() if features is None else features
            return table.select(ec.nash_kmeans(features, 3, weights=weights, **options))
        if way == "choose_k":
            return ec.choose_k(model, table, [2, 3], **given)
        if way == "disk":
            return model.fit(table.lazy(), memory_limit="8MB", **given)
        if way == "dask":
            return model.fit(partitions(table), client=client, **given)
        if way == "transform":
            return model.fit_transform(table.lazy(), **given)
        return model.fit(table.to_pandas() if way == "pandas" else table, **given)

    return fit
