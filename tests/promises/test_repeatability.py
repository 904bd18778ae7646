"""The same result for any row order, chunking and number of threads."""

import os
import subprocess
import sys

import equiclust as ec
import numpy as np
import polars as pl
import pytest
from oracles import normal

RNG = np.random.default_rng(0)
TABLES = {
    "small": normal(300, 3),
    "large": np.exp(normal(20_000, 6)),
    "flat": normal(20_000, 2),
    "wide": normal(7000, 80).astype(np.float32),
    "tied": RNG.integers(0, 4, (20_000, 5)),
    "copies": normal(3000, 5)[RNG.zipf(1.3, 30_000) % 3000],
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("extras", [False, True], ids=["plain", "scaled-weighted-gaps"])
def test_order_chunks_and_threads_change_nothing(method, name, extras):
    table, options, weights = pl.DataFrame(TABLES[name]), {}, None
    if extras:
        row = pl.int_range(pl.len())
        table = table.with_columns(pl.when(row % 50 > 0).then("column_0"), w=row % 7 / 3)
        options, weights = (
            {"scale": "robust"} | ({"trim": 0.01} if method is ec.KMaxoids else {}),
            "w",
        )
    if method is ec.FuzzyCMeans:
        options["tol"] = 1e-4
    order = RNG.permutation(len(table))
    pieces = [table[rows] for rows in np.array_split(order, 7 if name == "small" else 3)]
    first = method(6, n_threads=1, **options).fit(table, sample_weight=weights)
    second = method(6, n_threads=3, **options).fit(
        pl.concat(pieces, rechunk=False), sample_weight=weights
    )
    assert second.labels_.equals(first.labels_[order])
    assert np.array_equal(first.cluster_centers_, second.cluster_centers_)
    assert first.inertia_ == second.inertia_
    assert first.predict(table).equals(first.labels_)


def test_a_pipeline_with_a_group_by_repeats(method, route):
    events = pl.DataFrame(
        {"user": RNG.integers(3000, size=30_000), "n": RNG.integers(9, size=30_000)}
    )

    def segments(seed):
        users = events.group_by("user").agg(total=pl.sum("n"), most=pl.max("n"))
        users = users.sample(fraction=1, shuffle=True, seed=seed)
        return dict(zip(users["user"], route(method, users.drop("user"), 5), strict=True))

    assert segments(0) == segments(1)


def test_the_storage_type_changes_nothing(method):
    X = normal(10_000, 5).astype(np.float32)
    expected = method(5).fit(X).cluster_centers_
    for same in (X.astype(float), np.asfortranarray(X), pl.DataFrame(X).cast(pl.Float64)):
        assert np.array_equal(method(5).fit(same).cluster_centers_, expected)


def test_the_seed_matters():
    X = normal(2000, 8)
    assert len({ec.NashKMeans(9, random_state=seed).fit(X).inertia_ for seed in range(3)}) == 3


def test_the_instruction_set_can_be_forced():
    script = "import equiclust; print(equiclust._core.simd())"
    environment = os.environ | {"EQUICLUST_SIMD": "portable"}
    assert (
        subprocess.check_output([sys.executable, "-c", script], env=environment).strip()
        == b"portable"
    )


@pytest.mark.parametrize("scale", [None, "share", "unit"])
def test_rows_that_scaling_makes_equal_give_the_same_prototypes_in_any_order(method, scale):
    X = RNG.integers(0, 5, (200, 2)) * np.where(RNG.random((200, 1)) < 0.5, 1.1, -0.0)
    shuffles = [RNG.permutation(X) for _ in range(6)]
    assert (
        len({method(3, scale=scale).fit(rows).cluster_centers_.tobytes() for rows in shuffles}) == 1
    )
