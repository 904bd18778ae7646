"""Real tables of many shapes, each with two numbers of clusters.

The search is tuned on one half of the tables, and reported on the other. A table that no package
ships is read from a folder, as NAME.parquet.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import workloads
from embeddings import Table, adjective_topics, glosses, noun_topics, verb_topics, word_weights
from workloads import standardised

NOT_FEATURES = ["id", "name", "label", "yearID", "stint", "teamID", "lgID"]


def from_file(folder: Path, name: str) -> Table:
    table = pl.read_parquet(folder / f"{name}.parquet").drop(NOT_FEATURES, strict=False)
    return table.fill_null(0).cast(pl.Float32).to_numpy(order="c")


Suite = dict[str, tuple[Callable[[], Table], tuple[int, int]]]


def halves(folder: Path) -> dict[str, Suite]:
    file = partial(from_file, folder)
    tuning: Suite = {
        "china": (workloads.pixels, (8, 256)),
        "skin": (partial(file, "skin"), (5, 50)),
        "d15112": (partial(file, "d15112"), (10, 300)),
        "flights": (workloads.flights, (8, 40)),
        "careers": (lambda: standardised(file("lahman_career_wide")), (7, 60)),
        "noun topics": (noun_topics, (26, 100)),
        "verb topics": (verb_topics, (15, 120)),
        "word weights": (word_weights, (10, 40)),
        "fashion": (workloads.fashion, (6, 15)),
    }
    report: Suite = {
        "flower": (partial(workloads.pixels, "flower.jpg"), (16, 64)),
        "pla85900": (partial(file, "pla85900"), (25, 500)),
        "page blocks": (partial(file, "page_blocks"), (20, 100)),
        "batting": (partial(file, "lahman_batting_seasons"), (12, 80)),
        "adjective topics": (adjective_topics, (12, 150)),
        "weather": (workloads.weather, (6, 200)),
        "glosses": (lambda: np.ascontiguousarray(glosses()[::4]), (10, 300)),
        "fashion, 8,000": (lambda: workloads.fashion()[-8000:], (5, 100)),
        "patches": (workloads.fashion_patches, (6, 32)),
    }
    return {"tuning": tuning, "report": report}
