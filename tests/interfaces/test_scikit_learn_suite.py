"""The installed scikit-learn's own tests of `KMeans`, with `NashKMeans` in its place.

Only the wording of messages is not compared. Cases that are about other classes and functions are
left out.
"""

import importlib.util
import inspect
import warnings
from types import SimpleNamespace

import equiclust as ec
import numpy as np
import pytest

PRIVATE = "it reads scikit-learn's private parts"
# docs/scikit-learn.md gives these differences.
DIFFERENT = {
    "test_kmeans_init_auto_with_initial_centroids": PRIVATE,
    "test_kmeans_blas_limited_in_openmp_loop": PRIVATE,
    "test_kmeans_tol_scaled_by_mean_feature_variance": PRIVATE,
    "test_n_init_auto": PRIVATE,
    "test_sample_weight_init": PRIVATE,
    "test_sample_weight_zero": PRIVATE,
    "test_float_precision": "centres are always float64",
    "test_kmeans_relocated_clusters": "n_iter_ counts our rounds, which are not Lloyd's",
    "test_kmeans_verbose": "verbose shows a progress bar",
    "test_warning_elkan_1_cluster": "there is one algorithm",
    "test_score_max_iter": "max_iter does not limit the search, which solves a small table",
    "test_predict_does_not_change_cluster_centers": "attributes are read-only",
    "test_kmeans_warns_less_centers_than_unique_points": "too few distinct rows are an error",
    "test_relocating_with_duplicates": "too few distinct rows are an error",
}


def load_suite():
    """A copy of the module that only these tests see."""
    spec = importlib.util.find_spec("sklearn.cluster.tests.test_k_means")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


SUITE = load_suite()
THEIRS, MINI_BATCH = SUITE.KMeans, SUITE.MiniBatchKMeans
SUITE.KMeans = ec.NashKMeans
SUITE.pytest = SimpleNamespace(
    approx=pytest.approx,
    raises=lambda kind, match=None: pytest.raises(kind),
    warns=lambda kind, match=None: pytest.warns(kind),
)


def arguments_of(test):
    """Every combination of its parameters."""
    cases = [{}]
    for mark in getattr(test, "pytestmark", []):
        if mark.name == "parametrize":
            names = [name.strip() for name in mark.args[0].split(",")]
            rows = [row if len(names) > 1 else [row] for row in mark.args[1]]
            cases = [case | dict(zip(names, row, strict=True)) for case in cases for row in rows]
    return cases


def differs(name, given):
    # On sparse rows, our rounds happen to count as theirs do there.
    if name == "test_kmeans_relocated_clusters":
        return given["array_constr"] is np.array
    return name in DIFFERENT


def cases():
    for name, test in vars(SUITE).items():
        if not name.startswith("test_"):
            continue
        for number, given in enumerate(arguments_of(test)):
            classes = [value for value in given.values() if value is THEIRS or value is MINI_BATCH]
            if classes == [THEIRS] or (not classes and "KMeans" in test.__code__.co_names):
                ours = {
                    key: ec.NashKMeans if value is THEIRS else value for key, value in given.items()
                }
                marks = (
                    [pytest.mark.xfail(reason=DIFFERENT[name], strict=True)]
                    if differs(name, given)
                    else []
                )
                yield pytest.param(test, ours, id=f"{name}-{number}", marks=marks)


@pytest.mark.parametrize(("test", "given"), list(cases()))
def test_case(test, given, capsys):
    fixtures = {"global_random_seed": 42, "global_dtype": np.float64, "capsys": capsys}
    wanted = inspect.signature(test).parameters.keys() & fixtures.keys()
    # Some cases stop a fit early on purpose.
    with warnings.catch_warnings(action="ignore", category=ec.ConvergenceWarning):
        test(**given, **{name: fixtures[name] for name in wanted})
