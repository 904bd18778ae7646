"""Size limits against k-means-constrained, the recommended k, and each step on a million raw rows.

python benches/segments.py FOLDER [limits] [choice] [steps]
"""

import statistics
import tempfile
import time
from pathlib import Path

import equiclust as ec
import numpy as np
import polars as pl
import workloads
from harness import in_new_process, run_parts, seconds, show
from suite import from_file
from workloads import Table, standardised


def ours(X: Table, k: int, least: float | None, most: float | None) -> tuple[float, float]:
    """The median seconds and sum of squares."""
    errors = []

    def fit(seed: int) -> None:
        model = ec.NashKMeans(k, min_share=least, max_share=most, random_state=seed)
        errors.append(model.fit(X).inertia_)

    return seconds(fit, 7), statistics.median(errors)


def theirs(X: Table, k: int, least: float, most: float) -> tuple[float, float]:
    from k_means_constrained import KMeansConstrained

    sizes = {"size_min": int(np.ceil(least * len(X))), "size_max": int(most * len(X))}
    started = time.perf_counter()
    model = KMeansConstrained(k, n_init=1, random_state=0, **sizes).fit(X)
    return time.perf_counter() - started, float(model.inertia_)


def limits(folder: Path) -> None:
    careers, flights = standardised(from_file(folder, "lahman_career_wide")), workloads.flights()
    cases = {
        "careers": (careers, 7, 0.05, 1.0),
        "every 4th flight": (np.ascontiguousarray(flights[::4]), 16, 0.06, 0.065),
    }
    for name, case in cases.items():
        (elapsed, error), (their_time, their_error) = (
            in_new_process(f, *case) for f in (ours, theirs)
        )
        print(
            f"{name}: {elapsed:.3f} s and {error:,.0f}, against {their_time:.1f} s and "
            f"{their_error:,.0f}: {their_time / elapsed:.0f}×"
        )
    (free, _), (limited, _) = ours(flights, 16, None, None), ours(flights, 16, 0.06, 0.065)
    print(f"All flights: {limited:.2f} s, or {limited / free:.0f}× the fit without limits")


def choice(folder: Path) -> None:
    for name, true in {"s1": 15, "s2": 15, "s4": 15, "a1": 20, "unbalance": 8}.items():
        table = ec.choose_k(ec.NashKMeans(), from_file(folder, f"sipu_{name}"), range(2, 26))
        print(f"SIPU {name} has {true} clusters: recommended {table.filter('recommended')['k'][0]}")


def steps(_: Path) -> None:
    import duckdb

    flights = workloads.raw_flights()
    rng = np.random.default_rng(0)
    # Three noisy copies, so that the rows stay distinct.
    table = pl.concat([flights] * 3)[:1_000_000].with_row_index("id")
    table = table.with_columns(pl.col("air_time") + rng.random(len(table)))
    features = [
        "month",
        "dep_time",
        "dep_delay",
        "arr_delay",
        "air_time",
        "distance",
        "carrier",
        "origin",
    ]
    model = ec.NashKMeans(8, scale="auto", min_share=0.05)
    database = duckdb.connect()
    database.register("flights", table.to_arrow())
    with tempfile.TemporaryDirectory() as scratch:
        jobs = {
            "choose_k, for each k": lambda: ec.choose_k(
                ec.NashKMeans(scale="auto"), table, [8], features=features
            ),
            "fit with min_share": lambda: model.fit(table, id="id", features=features),
            "describe": lambda: model.describe(table),
            "rules": lambda: model.rules(table),
            "to_sql, run on DuckDB": lambda: database.sql(
                f"SELECT {model.to_sql()} FROM flights"
            ).pl(),
            "compare": lambda: model.compare(table, table.reverse(), id="id"),
            "report": lambda: model.report(table, Path(scratch) / "report.html"),
            "refit": lambda: model.refit(table),
        }
        times = [
            (name, round(seconds(lambda _, job=job: job(), 1), 1)) for name, job in jobs.items()
        ]
    show(pl.DataFrame(times, ["Step", "Seconds"], orient="row"))


if __name__ == "__main__":
    run_parts(__doc__, limits, choice, steps)
