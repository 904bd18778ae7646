import pytest
from large_tables import two_workers
from oracles import METHODS, by_estimator, by_expression


@pytest.fixture(params=METHODS, ids=lambda method: method.__name__)
def method(request):
    return request.param


@pytest.fixture(params=[by_estimator, by_expression], ids=["estimator", "expression"])
def route(request):
    """Labels a frame through an estimator or an expression."""
    return request.param


@pytest.fixture(scope="module")
def client():
    with two_workers() as connected:
        yield connected
