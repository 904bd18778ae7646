"""A raw table with every kind of column, gaps, and text that would break careless SQL or HTML."""

import datetime

import numpy as np
import polars as pl

HOSTILE = "o'brien\"; DROP TABLE t; -- \\ `%s` </td><script>document.title='run'</script>"


def customers(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    kind = rng.integers(0, 4, rows)
    start = np.datetime64("2023-01-01T00:00:00", "ms")
    table = pl.DataFrame(
        {
            "customer": [f"c{number:05}" for number in range(rows)],
            "spend": (np.exp(kind + rng.normal(2, 0.7, rows)) - 5).round(2),
            "visits": rng.poisson(2 + 3 * (kind % 2)),
            "score": rng.normal(kind, 2).astype(np.float32),
            "member": rng.random(rows) < 0.1 + 0.25 * kind,
            f"region {HOSTILE}"[:60]: np.array(["north", "süd", HOSTILE, "N/A"])[
                (kind + rng.poisson(0.3, rows)) % 4
            ],
            "shop": [f"s{number}" for number in rng.zipf(1.3, rows) % 50],
            "joined": (start + (rng.normal(90 * kind, 80) * 86_400_000).astype("m8[ms]")),
        }
    ).with_columns(
        seen=pl.col("joined").dt.date() + datetime.timedelta(400),
        hour=pl.col("joined").dt.time(),
    )
    return table.with_columns(
        pl.when(pl.Series(rng.random(rows) > share)).then(pl.col(name))
        for name, share in [
            ("spend", 0.1),
            ("visits", 0.3),
            ("member", 0.05),
            ("shop", 0.1),
            ("seen", 0.2),
        ]
    )
