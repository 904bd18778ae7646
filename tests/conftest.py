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
