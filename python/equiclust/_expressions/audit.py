"""The audit of a clustering that any tool made."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from equiclust import _core
from equiclust._data.checks.examiner import Examiner
from equiclust._data.dtypes import blanked
from equiclust._data.learning import LayoutLearner, own_parts
from equiclust._data.parts import as_weights
from equiclust._data.request import Request
from equiclust._data.roles import RowValues
from equiclust._data.source import label_series
from equiclust._expressions.arguments import as_expression, packed_features, stretched
from equiclust._expressions.group_reader import GroupReader
from equiclust._model.tables import float_series
from equiclust._options.job import Job
from equiclust._options.scaling import Scaling, check_weights_with_scale
from equiclust._options.values import check_option
from equiclust._polars_habits import heed_interrupt
from equiclust.typing import Features, FeatureWeights, Scale


def best_response(
    features: Features,
    labels: str | pl.Expr,
    *,
    scale: Scale = None,
    feature_weights: FeatureWeights = None,
    weights: str | pl.Expr | None = None,
) -> pl.Expr:
    """Audit any clustering: find the rows that would be better off in another cluster.

    Parameters
    ----------
    features
        A name, a selector, an expression or a list of those. An Array, List or Struct column counts
        as its values.
    labels
        Each row's cluster, in any type.
    scale, feature_weights, weights
        Those that the clustering was made with.

    Returns
    -------
    polars.Expr
        A struct per row: the `cluster` it is best off in, and the `gain`, which is the fall in the
        sum of squares if it alone moved there. A row with no value, no label or no weight
        takes no part, in the scaling either, and gets nulls.

    Examples
    --------
    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"homers": [0, 2, 28, 30], "kind": ["low", "low", "low", "high"]})
    >>> audit = players.select(ec.best_response("homers", "kind")).unnest("best_response")
    >>> audit["cluster"].to_list(), audit["gain"].round().to_list()
    (['low', 'low', 'high', 'high'], [0.0, 0.0, 484.0, 0.0])
    """
    scale = check_option("scale", scale)
    feature_weights = check_option("feature_weights", feature_weights)
    check_weights_with_scale(feature_weights, scale)
    labels = as_expression("labels", labels)
    extras = [labels] if weights is None else [labels, as_expression("weights", weights)]
    reader = GroupReader(Request(features, scale, feature_weights))

    def audit(inputs: Sequence[pl.Series]) -> pl.Series:
        frame, request = reader.features(inputs[0])
        given = stretched("labels", inputs[1], frame.height)
        row_weights = None if weights is None else stretched("weights", inputs[2], frame.height)
        return _audit(frame, given, row_weights, request, reader)

    dtype = pl.dtype_of(pl.struct(cluster=labels, gain=pl.lit(0.0, pl.Float64)))
    inputs = [packed_features(features, *extras), *extras]
    return pl.map_batches(inputs, audit, return_dtype=dtype).alias("best_response")


def _audit(
    frame: pl.DataFrame,
    labels: pl.Series,
    weights: pl.Series | None,
    request: Request,
    reader: GroupReader,
) -> pl.Series:
    labels = labels.fill_nan(None) if labels.dtype.is_float() else labels
    row_weights = None if weights is None else as_weights(weights)
    if labels.has_nulls():
        # These rows are left out as a fit leaves rows out, whatever values and weights they have.
        frame = blanked(frame, labels.is_null())
        if row_weights is not None:
            row_weights = np.where(labels.is_null().to_numpy(), 0.0, row_weights)
    known, codes = _numbered(labels)
    learner = LayoutLearner(request).add(frame, row_weights)
    layout = learner.layout()
    scaling = Scaling.of(layout, request.scale, request.feature_weights)
    parts = own_parts(layout, frame, RowValues(row_weights))
    reader.examine(Examiner(layout, request), parts, learner.tally)
    job = Job(layout.names, on_progress=heed_interrupt)
    best, gains = _core.best_response(parts, codes, max(len(known), 1), scaling, job)
    cluster = known.to_frame()[label_series(best)].to_series()
    return pl.DataFrame({"cluster": cluster, "gain": float_series(gains)}).to_struct()


def _numbered(labels: pl.Series) -> tuple[pl.Series, NDArray[np.uint32]]:
    """The distinct labels, and each row's place among them. A null gets any place."""
    places = (labels.rank("dense") - 1).fill_null(0).cast(pl.UInt32)
    return labels.drop_nulls().unique().sort(), places.to_numpy()
