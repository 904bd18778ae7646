"""A script that gives calls more and more memory until they succeed."""

import resource
import sys

import equiclust as ec
import numpy as np
import psutil

MEGABYTES = (5, 20, 45, 100, 140, 200, 300, 450, 700, 1000, 2000)
ROWS = 3_000_000


def values(rows, width):
    return np.random.default_rng(0).random((rows, width), dtype=np.float32)


def fitting():
    X = values(ROWS // 3, 2)
    return {"fit": lambda: ec.NashKMeans(2, effort=0).fit(X).labels_}


def scoring():
    X = values(ROWS, 2)
    model = ec.NashKMeans(3, effort=0).fit(X[:500])
    return {
        "predict": lambda: model.predict(X),
        "transform": lambda: model.transform(X),
        "mixture": lambda: model.mixture(X),
        "score": lambda: model.score(X),
    }


def wide():
    X = values(300, 50_000)
    model = ec.NashKMeans(2, effort=0).fit(X[:4])
    X[0] = np.nan
    return {"predict": lambda: model.predict(X)}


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
    for name, call in globals()[sys.argv[1]]().items():
        enough = next(amount for amount in MEGABYTES if succeeds(call, amount))
        print(f"{name} took {enough} MB", flush=True)
