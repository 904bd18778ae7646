import pytest
from oracles import METHODS, by_estimator, by_expression


@pytest.fixture(params=METHODS, ids=lambda method: method.__name__)
def method(request):
    return request.param


@pytest.fixture(params=[by_estimator, by_expression], ids=["estimator", "expression"])
def route(request):
    """Labels a frame through an estimator or an expression."""
    return request.param
