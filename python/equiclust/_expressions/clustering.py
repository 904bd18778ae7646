"""The Polars expressions. Only this module calls `map_batches`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias, TypedDict, Unpack

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import ArrayLike, NDArray

from equiclust import _core
from equiclust._data.layout import Layout, Part, as_eligible, as_weights, blanked, named
from equiclust._data.memory import gather, require_room
from equiclust._data.selection import Features, as_list, column_name
from equiclust._engine.fit import warn_if_unsound
from equiclust._engine.progress import Bar
from equiclust._engine.settings import (
    ROW_METHODS,
    Algorithm,
    Fuzziness,
    Missing,
    Progress,
    Scale,
    Settings,
    check_option,
)
from equiclust._errors import choice
from equiclust._model.state import Fitted
from equiclust._model.tables import (
    details_column,
    details_type,
    empty_prototypes_table,
    float_series,
    label_series,
    prototypes_table,
)
from equiclust._polars_habits import heed_interrupt, with_dummy_rows

Output: TypeAlias = Literal["label", "details", "prototypes"]

# Polars runs groups side by side, so a fit gets threads of its own only if rows × features ×
# clusters is above this. Below it, a fit takes a few milliseconds at most.
_THREADED_WORK = 100_000

# Up to this many values are cheaper to copy in one call than to borrow column by column.
_COPIED_VALUES = 100_000

# While Polars ranks labels, each takes the room of this many numbers.
_VALUES_PER_RANK = 6


class _Options(TypedDict, total=False):
    init: ArrayLike | pl.DataFrame | None
    scale: Scale
    missing: Missing
    max_iter: int | None
    random_state: int
    n_threads: int | None
    progress: Progress


class _MedoidOptions(_Options, total=False):
    n_init: int


class _MaxoidOptions(_MedoidOptions, total=False):
    trim: float


class _NashOptions(_Options, total=False):
    algorithm: Algorithm
    effort: float
    fuzziness: Fuzziness


class _FuzzyOptions(_MedoidOptions, total=False):
    fuzziness: Fuzziness
    tol: float


def k_maxoids(
    features: Features,
    n_clusters: int,
    *,
    output: Output = "label",
    weights: str | pl.Expr | None = None,
    eligible: str | pl.Expr | None = None,
    **options: Unpack[_MaxoidOptions],
) -> pl.Expr:
    """Cluster rows around extreme rows.

    `features` is a name, a selector, an expression, a list of those, or one Array, List or Struct
    column. `output` is a `"label"` per row, a struct of `"details"` per row, or one list of
    `"prototypes"` per group. `eligible` marks the rows that may be prototypes. The other options
    are those of `KMaxoids`.

    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"season": [1, 1, 1, 2, 2, 2], "homers": [0, 2, 30, 5, 40, 44]})
    >>> players.select(ec.k_maxoids("homers", 2).over("season"))["cluster"].to_list()
    [0, 0, 1, 1, 0, 0]
    """
    settings = Settings.check("KMaxoids", n_clusters, options)
    return _clustering(features, settings, output, weights, eligible)


def nash_kmeans(
    features: Features,
    n_clusters: int,
    *,
    output: Output = "label",
    weights: str | pl.Expr | None = None,
    **options: Unpack[_NashOptions],
) -> pl.Expr:
    """Cluster rows around means, until no row gains by moving.

    The arguments are as in `k_maxoids`, and the options are those of `NashKMeans`.
    """
    return _clustering(features, Settings.check("NashKMeans", n_clusters, options), output, weights)


def fuzzy_cmeans(
    features: Features,
    n_clusters: int,
    *,
    output: Output = "label",
    weights: str | pl.Expr | None = None,
    **options: Unpack[_FuzzyOptions],
) -> pl.Expr:
    """Cluster rows by degrees of membership, which `output="details"` returns.

    The arguments are as in `k_maxoids`, and the options are those of `FuzzyCMeans`.
    """
    settings = Settings.check("FuzzyCMeans", n_clusters, options)
    return _clustering(features, settings, output, weights)


def k_medoids(
    features: Features,
    n_clusters: int,
    *,
    output: Output = "label",
    weights: str | pl.Expr | None = None,
    **options: Unpack[_MedoidOptions],
) -> pl.Expr:
    """Cluster rows around central rows.

    The arguments are as in `k_maxoids`, and the options are those of `KMedoids`.
    """
    return _clustering(features, Settings.check("KMedoids", n_clusters, options), output, weights)


def arg_maxoid(features: Features) -> pl.Expr:
    """The position in its group of the row farthest from the mean, or null if there is no row.

    >>> import polars as pl, equiclust as ec
    >>> players = pl.DataFrame({"name": ["A", "B", "C"], "homers": [0, 2, 30]})
    >>> players.select(pl.col("name").get(ec.arg_maxoid("homers"))).item()
    'C'
    """
    return _position(features, "KMaxoids").alias("arg_maxoid")


def arg_medoid(features: Features) -> pl.Expr:
    """The position in its group of the row nearest to the mean, or null if there is no row."""
    return _position(features, "KMedoids").alias("arg_medoid")


def best_response(
    features: Features,
    labels: str | pl.Expr,
    *,
    scale: Scale = None,
    weights: str | pl.Expr | None = None,
) -> pl.Expr:
    """Audit any clustering, with the `scale` and `weights` that it was made with.

    Gives a struct per row: the `cluster` it is best off in, and the `gain`, which is the fall in
    the sum of squares if it alone moved there. A row with a missing value, no label or no weight
    takes no part, in the scaling either, and gets nulls.
    """
    check_option("scale", scale)
    labels = _expression("labels", labels)
    extras = [labels] if weights is None else [labels, _expression("weights", weights)]

    def audit(inputs: Sequence[pl.Series]) -> pl.Series:
        frame = inputs[0].struct.unnest()
        given = _stretched("labels", inputs[1], frame.height)
        row_weights = None if weights is None else _stretched("weights", inputs[2], frame.height)
        return _audit(frame, given, row_weights, scale)

    dtype = pl.dtype_of(pl.struct(cluster=labels, gain=pl.lit(0.0, pl.Float64)))
    inputs = [_packed(features, *extras), *extras]
    return pl.map_batches(inputs, audit, return_dtype=dtype).alias("best_response")


def _audit(
    frame: pl.DataFrame, labels: pl.Series, weights: pl.Series | None, scale: Scale
) -> pl.Series:
    require_room(values=len(labels))
    labels = labels.fill_nan(None) if labels.dtype.is_float() else labels
    row_weights = None if weights is None else as_weights(weights)
    if labels.has_nulls():
        # These rows are left out as a fit leaves rows out, whatever values and weights they have.
        frame = blanked(frame, labels.is_null())
        if row_weights is not None:
            row_weights = np.where(labels.is_null().to_numpy(), 0.0, row_weights)
    require_room(values=_VALUES_PER_RANK * len(labels))
    known = labels.drop_nulls().unique().sort()
    codes = (labels.rank("dense") - 1).fill_null(0).cast(pl.UInt32).to_numpy()
    layout = Layout.of(frame)
    parts = layout.parts(frame, row_weights)
    job = (layout.names, None, heed_interrupt)
    best, gains = _core.best_response(parts, codes, max(len(known), 1), scale, job)
    cluster = gather(known.to_frame(), label_series(best)).to_series()
    return pl.DataFrame({"cluster": cluster, "gain": float_series(gains)}).to_struct()


def prediction(fitted: Fitted, output: str, threads: int | None) -> pl.Expr:
    """The expression behind `predict_expr`.

    No row's values may raise: Polars can run an elementwise expression ahead of a filter, on rows
    that the query has ruled out.
    """
    choice("output", output, ("label", "details"))
    layout, dtype = fitted.layout, fitted.label_type

    def predict(rows: pl.Series, **_: object) -> pl.Series:
        parts = layout.parts(layout.without_ragged_lists(rows.struct.unnest()))
        if output == "details":
            return details_column(fitted, parts, threads, new=True)
        labels = fitted.lenient_model.predict(parts, (layout.names, threads, None))
        return label_series(labels, fitted.label_type)

    if output == "details":
        rows, fuzzy = fitted.positions is not None, fitted.fuzziness is not None
        dtype = details_type(dtype, rows=rows, fuzzy=fuzzy, new=True)
    packed = pl.struct(named(layout.inputs), __equiclust=pl.lit(None))
    return packed.map_batches(predict, return_dtype=dtype, is_elementwise=True).alias("cluster")


def _expression(role: str, value: object) -> pl.Expr:
    if isinstance(value, str | pl.Expr):
        return pl.col(value) if isinstance(value, str) else value
    raise TypeError(f"{role} must be a column name or an expression, not {type(value).__name__}")


def _packed(features: Features, *others: pl.Expr) -> pl.Expr:
    """One struct, since a bare selector would make one call per column.

    A selection of several columns leaves out those that play another part.
    """
    items, taken = as_list(features), [name for name in map(column_name, others) if name]
    for index, item in enumerate(items):
        expression = pl.col(item) if isinstance(item, str) else item
        if taken and column_name(item) is None and expression.meta.is_column_selection():
            items[index] = expression.exclude(taken)
    return pl.struct(items).alias("features")


def _stretched(role: str, series: pl.Series, rows: int) -> pl.Series:
    if len(series) not in (1, rows):
        raise ValueError(f"{role} has {len(series)} values for {rows} rows; give one per row")
    if len(series) == rows:
        return series
    require_room(values=2 * rows)
    return series.new_from_index(0, rows)


def _nulls(dtype: pl.DataType, rows: int) -> pl.Series:
    fields = len(dtype.fields) if isinstance(dtype, pl.Struct) else 1
    require_room(values=fields * rows)
    return pl.Series(dtype=dtype).clear(rows)


class _GroupFit:
    """Fits each frame or group that Polars hands over. Polars does not say which of the two it is.

    Neither has to have enough rows, so that one small group or empty window never fails a query.
    """

    def __init__(self, settings: Settings, extras: Sequence[str]) -> None:
        self._settings, self._extras = settings, extras
        self._known: tuple[object, tuple[Layout, _core.Options | None, bool]] | None = None

    def __call__(
        self, inputs: Sequence[pl.Series]
    ) -> tuple[Layout, list[Part], tuple[_core.Fit, NDArray[np.uint32]] | None]:
        """The last item is None if there is no row to fit."""
        settings, frame = self._settings, inputs[0].struct.unnest()
        rows, weights, eligible = frame.height, None, None
        for role, series in zip(self._extras, inputs[1:], strict=True):
            if role == "weights":
                weights = as_weights(_stretched(role, series, rows))
            else:
                eligible = as_eligible(_stretched(role, series, rows))
        layout, options, plain = self._prepare(frame)
        if plain and rows * layout.width <= _COPIED_VALUES:
            parts = [Part(rows, [frame.to_numpy(order="c")], weights, eligible)]
        else:
            parts = layout.parts(frame, weights, eligible)
        if rows == 0 or options is None:
            return layout, parts, None
        work = rows * layout.width * settings.n_clusters
        threads = settings.n_threads if work > _THREADED_WORK else 1
        with Bar(settings) as bar:
            result = _core.fit(parts, options, (layout.names, threads, bar.update), lenient=True)
        if result is not None:
            warn_if_unsound(result[0], settings)
        return layout, parts, result

    def _prepare(self, frame: pl.DataFrame) -> tuple[Layout, _core.Options | None, bool]:
        """The layout, the options, and whether the frame is plain enough to convert in one call.

        These are the same for every group, unless the width of a list depends on its rows.
        """
        key, known = (frame.columns, frame.dtypes), self._known
        if known is None or known[0] != key:
            layout = Layout.of(frame)
            plain = all(dtype in (pl.Float64, pl.Int64, pl.Int32) for dtype in key[1])
            options = None if layout.guessed else self._settings.options(layout, frame.height)
            known = (key, (layout, options, plain))
            if all(column.width is None for column in layout.columns):
                self._known = known
        return known[1]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": None}


def _clustering(
    features: Features,
    settings: Settings,
    output: Output,
    weights: str | pl.Expr | None,
    eligible: str | pl.Expr | None = None,
) -> pl.Expr:
    choice("output", output, ("label", "details", "prototypes"))
    given = {"weights": weights, "eligible": eligible}
    extras = {role: _expression(role, value) for role, value in given.items() if value is not None}
    packed, fit = _packed(features, *extras.values()), _GroupFit(settings, list(extras))
    are_rows, fuzzy = settings.method in ROW_METHODS, settings.method == "FuzzyCMeans"
    struct = details_type(pl.UInt32(), rows=are_rows, fuzzy=fuzzy, new=False)

    def label(inputs: Sequence[pl.Series], **_: object) -> pl.Series:
        # Taking Polars' keywords spares it a failed call for each group.
        result = fit(inputs)[2]
        if result is None:
            return _nulls(pl.UInt32(), len(inputs[0]))
        return label_series(result[1])

    def details(inputs: Sequence[pl.Series]) -> pl.Series:
        layout, parts, result = fit(inputs)
        if result is None:
            return _nulls(struct, len(inputs[0]))
        fitted = Fitted.of(result[0], layout, settings)
        return details_column(fitted, parts, settings.n_threads, new=False)

    def listed(table: pl.DataFrame) -> pl.Series:
        # The width of a List column is not in the schema, so means of several values are lists.
        table = table if are_rows else table.with_columns(cs.array().arr.to_list())
        return table.to_struct().implode()

    def no_prototypes(inputs: Sequence[pl.Series]) -> pl.Series:
        frame = _outline(inputs[0].struct.unnest())
        return listed(empty_prototypes_table(Layout.of(frame), frame if are_rows else None))

    def prototypes(inputs: Sequence[pl.Series]) -> pl.Series:
        layout, _, result = fit(inputs)
        if result is None:
            return no_prototypes(inputs)
        fitted = Fitted.of(result[0], layout, settings)
        if fitted.positions is not None:
            fitted = replace(fitted, rows=gather(inputs[0].struct.unnest(), fitted.positions))
        return listed(prototypes_table(fitted))

    inputs = [packed, *extras.values()]
    if output == "prototypes":
        function = with_dummy_rows(prototypes, no_prototypes)
        return pl.map_batches(inputs, function, returns_scalar=True).alias("prototypes")
    if output == "details":
        return pl.map_batches(inputs, details, return_dtype=struct).alias("cluster")
    return pl.map_batches(inputs, label, return_dtype=pl.UInt32).alias("cluster")


def _position(features: Features, method: str) -> pl.Expr:
    fit = _GroupFit(Settings(method, 1), [])

    def position(inputs: Sequence[pl.Series]) -> pl.Series:
        _, _, result = fit(inputs)
        positions = [None] if result is None else result[0].positions
        return pl.Series(positions, dtype=pl.get_index_type())

    inputs = [_packed(features)]
    return pl.map_batches(inputs, position, return_dtype=pl.get_index_type(), returns_scalar=True)


def _outline(features: pl.DataFrame) -> pl.DataFrame:
    """The columns without their rows, or any one column if they cannot be features.

    An error about them must wait for the real rows.
    """
    try:
        Layout.of(features.clear())
    except (TypeError, ValueError):
        return pl.DataFrame(schema={"column_0": pl.Float64})
    return features.clear()
