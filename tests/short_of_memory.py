"""A script that gives calls more and more memory until they succeed. See test_guest.py."""

import resource
import sys

import equiclust as ec
import numpy as np
import polars as pl
import psutil

MEGABYTES = (5, 20, 45, 100, 140, 200, 300, 450, 700, 1000, 2000)
ROWS = 3_000_000


def values(rows, width):
    return np.random.default_rng(0).random((rows, width), dtype=np.float32)


def with_nulls():
    X = values(ROWS, 2)
    X[::1000, 0] = np.nan
    return pl.DataFrame(X, ["x", "y"], orient="row", nan_to_null=True)


def fitting_calls(X):
    return {
        "fit": lambda: ec.NashKMeans(2, effort=0).fit(X[: ROWS // 3]).labels_,
        "choose_k": lambda: ec.choose_k(ec.NashKMeans(effort=0), X[: ROWS // 10], [2]),
    }


def scoring_calls(X):
    model = ec.NashKMeans(3, effort=0).fit(X[:500]).rename({0: "first"})
    return {
        "predict": lambda: model.predict(X),
        "transform": lambda: model.transform(X),
        "mixture": lambda: model.mixture(X),
        "score": lambda: model.score(X),
        "exemplars": lambda: model.exemplars(X, kind="central"),
    }


def array():
    return scoring_calls(values(ROWS, 2))


def array_fits():
    return fitting_calls(values(ROWS, 2))


def frame():
    table = with_nulls()
    return fitting_calls(table) | scoring_calls(table)


def wide():
    X = values(300, 50_000)
    model = ec.NashKMeans(2, effort=0).fit(X[:4])
    X[0] = np.nan
    table = pl.DataFrame(X, orient="row", nan_to_null=True)
    return {
        "array": lambda: model.predict(X),
        "frame": lambda: model.predict(table),
        "prototypes": lambda: model.prototypes_,
    }


def conversions():
    table = with_nulls()
    model = ec.KMaxoids(2).fit(table[:500])
    whole = table.select((pl.all() * 100).cast(pl.Int32), keep=pl.col("x") > 0.5)
    decimals = whole.select(pl.col("x", "y").cast(pl.Decimal(10, 2)))
    chunks = pl.concat(table.iter_slices(1000), rechunk=False)
    pandas, listed = table.to_pandas(), table.select(v=pl.concat_list("x", "y"))
    of_lists, packed = ec.KMaxoids(2).fit(listed[:500]), table.select(v=pl.concat_arr("x", "y"))
    nested = pl.concat([listed, listed], rechunk=False)
    return {
        "weights": lambda: model.score(whole, sample_weight="y"),
        "computed weights": lambda: model.score(whole, sample_weight=pl.col("y") / 2),
        "eligible": lambda: model.exemplars(whole, kind="central", eligible="keep"),
        "decimals": lambda: model.predict(decimals),
        "chunks": lambda: model.predict(chunks),
        "pandas": lambda: model.predict(pandas),
        "lists": lambda: of_lists.predict(listed),
        "arrays": lambda: of_lists.predict(packed),
        "rows of chunks": lambda: of_lists.exemplars(nested, kind="central"),
    }


def expressions():
    table = with_nulls().with_columns(label=(pl.col("x") > 0.5).cast(pl.Int64))
    model = ec.FuzzyCMeans(2).fit(table[:500], features=["x", "y"])
    return {
        "labels": lambda: table.select(model.predict_expr()),
        "details": lambda: table.select(model.predict_expr("details")),
        "best_response": lambda: table.select(ec.best_response(["x", "y"], "label")),
    }


def succeeds(call, megabytes):
    unlimited = resource.getrlimit(resource.RLIMIT_AS)
    limit = psutil.Process().memory_info().vms + megabytes * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (limit, unlimited[1]))
    try:
        call()
    except MemoryError:
        return False
    finally:
        resource.setrlimit(resource.RLIMIT_AS, unlimited)
    return True


if __name__ == "__main__":
    # Polars starts its threads when it first needs them.
    pl.LazyFrame({"x": [1]}).select(ec.nash_kmeans("x", 1)).collect()
    group = sys.argv[1]
    # A query needs some room of its own before it reaches our functions.
    amounts = [amount for amount in MEGABYTES if group != "expressions" or amount >= 100]
    for name, call in globals()[group]().items():
        enough = next(amount for amount in amounts if succeeds(call, amount))
        print(f"{name} took {enough} MB", flush=True)
