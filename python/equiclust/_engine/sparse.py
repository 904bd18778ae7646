"""The fit of sparse rows that stay sparse."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.arrays import check_dense_size
from equiclust._data.layout import Layout
from equiclust._data.reader import Reader
from equiclust._data.sparse import Csr
from equiclust._engine.fit import checked, require_rows, with_starts
from equiclust._engine.progress import Bar
from equiclust._model.sparse import SparseFitted
from equiclust._options.job import Job
from equiclust._options.scaling import KEEP_ZEROS, Scaling
from equiclust._options.settings import Settings
from equiclust._options.start import flat_start, is_given

_Labels = NDArray[np.uint32]

# Nothing is centred, so a squared distance is a difference of squared lengths. Under this share of
# a length, a distance has lost half of its digits.
_NEAR = 3e-4


def stays_sparse(settings: Settings) -> bool:
    return (
        settings.method.takes_sparse
        and settings.scale in KEEP_ZEROS
        and not settings.feature_weights
        and settings.own.get("algorithm") not in ("s-ibrc", "fs-ibrc")
        and not any(map(settings.own.get, ("min_share", "max_share", "trim")))
    )


def fit_sparse(
    X: Any, reader: Reader, settings: Settings, old: SparseFitted | None
) -> tuple[SparseFitted, _Labels] | None:
    """A refit starts from the `old` model. None if only a dense fit has the digits for them."""
    rows, values = reader.read_sparse(X, old)
    require_rows(rows.rows)
    names = old.feature_names if old else reader.names_of(rows.width)

    def run(settings: Settings) -> tuple[SparseFitted, _Labels]:
        start, init = old.centres if old else None, settings.init
        if is_given(init) and len(init.shape) == 1:
            init = flat_start(init, Layout.numbered(1), rows.rows)
        elif is_given(init):
            layout = Layout.named(names) if names else Layout.numbered(rows.width)
            points = flat_start(init, layout, rows.rows).reshape(-1, rows.width)
            start, init = Csr.of_dense(points), None
        options = _core.Options(
            replace(settings, init=init), Scaling(cast("str | None", settings.scale), [])
        )
        with Bar(settings) as bar:
            job = Job(names or (), settings.n_threads, bar.update)
            figures, found, labels = _core.fit_sparse((rows, *values), options, start, job)
        matrices = {name: Csr(*arrays, rows.width) for name, arrays in found.items()}
        model = SparseFitted(
            settings.method, settings.missing, settings.scale, figures, matrices, names
        )
        return model, labels

    runs = map(run, with_starts(X.tocsr, settings))
    model, labels = min(runs, key=lambda run: run[0].figures["inertia"].item())
    if _lacks_digits(model, Job((), settings.n_threads)):
        try:
            check_dense_size(X.shape, X.dtype.itemsize)
        except ValueError:
            raise ValueError(
                "some clusters are too near each other, for their distance from zero, to be told "
                "apart in sparse form; subtract the offset of any column such as a timestamp"
            ) from None
        return None
    checked(model.figures, settings)
    if old is None:
        return model, labels
    agrees = old.core.measure(rows, 1, Job(names or (), settings.n_threads))[1] == labels
    counted = agrees if values.weights is None else agrees & (values.weights > 0)
    agreeing = np.bincount(labels[counted], minlength=model.clusters).astype(np.float64)
    return replace(model, figures={**model.figures, "agreeing": agreeing}, names=old.names), labels


def _lacks_digits(model: SparseFitted, job: Job) -> bool:
    """Whether a tight cluster of several rows lies as near to another."""
    points, radii = model.matrices["points"], model.figures["radii"]
    for cluster in np.flatnonzero(radii > 0).tolist() if model.clusters > 1 else ():
        values = points.run(cluster, cluster + 1).values
        near = _NEAR * np.sqrt(np.square(values).sum()) / model.figures["unit"].item()
        centre = model.centres.run(cluster, cluster + 1)
        if radii[cluster] < near and model.core.measure(centre, 2, job)[0][1] < near:
            return True
    return False
