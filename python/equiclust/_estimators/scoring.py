"""What a fitted estimator says of each row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, overload

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from equiclust._checks import integer
from equiclust._data.arrays import is_sparse
from equiclust._data.checks.mismatches import warn_of_empty_columns
from equiclust._data.parts import Part, checked_weights
from equiclust._data.reader import Reader
from equiclust._data.roles import Roles
from equiclust._data.source import Results
from equiclust._data.sparse import pieces
from equiclust._engine.by import naming_the_group
from equiclust._estimators.attributes import Attributes, only
from equiclust._expressions.prediction import prediction
from equiclust._model.fitted import Fitted
from equiclust._model.scores import GroupScores, PlainScores, Scores, SparseScores
from equiclust._model.tables import cluster_columns
from equiclust.typing import (
    Data,
    Features,
    NativeFrame,
    PandasTable,
    PerRow,
    SparseMatrix,
)

_Arrays: TypeAlias = Sequence[NDArray[Any]]
_LONG_FRAME_ROWS = 256


class Scoring(Attributes):
    """Labels, distances and mixtures."""

    @overload
    def predict(self, X: PandasTable) -> Any: ...
    @overload
    def predict(self, X: NativeFrame) -> pl.Series: ...
    @overload
    def predict(self, X: ArrayLike | SparseMatrix) -> NDArray[np.int32]: ...
    def predict(self, X: Data) -> Any:
        """Label each row by its nearest prototype or, for `Archetypes`, by its largest weight.

        A tie goes to the prototype with the smaller coordinates.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.

        Returns
        -------
        polars.Series, numpy.ndarray or pandas.Categorical
            An array for an array or pandas, where a row with no label has -1, and otherwise a
            series, where it has null. For pandas, named clusters give a Categorical.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.NashKMeans(2).fit([[0], [1], [2], [9], [13]])
        >>> model.predict([[3], [8], [float("nan")]]).tolist()
        [0, 1, -1]
        """
        (labels,), _, results = self._score(X, lambda scores: [scores.predict()])
        return results.labels(labels, self._outline.label_type)

    def predict_expr(
        self,
        output: Literal["label", "details", "nearest"] = "label",
        *,
        n: int | None = None,
        features: Features | None = None,
    ) -> pl.Expr:
        """Give `predict` as an expression that streams.

        Parameters
        ----------
        output
            `"details"` gives a struct per row, as the method's expression does, with `is_outlier`
            and `percentile`. An outlier is over 1.5 times as far from its prototype as both the
            cluster's farthest training row, a few strays aside, and the usual distance of all rows.
            `percentile` is about the share of the training rows that are nearer to their prototype,
            and is null for a model from `from_centers` or from release 0.2. `"nearest"` gives a
            struct of two Arrays, `distances` and `clusters`.
        n
            For `"nearest"`, how many prototypes.
        features
            The columns to read in place of the model's own, by position. A model of an array can
            then score an Array column.

        Returns
        -------
        polars.Expr
            A column named `cluster`. A row for which `predict` would raise gets null, since Polars
            may score a row before a filter drops it.

        Examples
        --------
        >>> import polars as pl, equiclust as ec
        >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50]})
        >>> model = ec.NashKMeans(2).fit(players)
        >>> players.lazy().select(model.predict_expr()).collect()["cluster"].to_list()
        [0, 0, 0, 1, 1]
        """
        return prediction(self._dense, output, n, features, self._job())

    def nearest(self, X: Data, n: int) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """Find each row's `n` nearest prototypes, exactly.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.
        n
            How many, up to the number of clusters.

        Returns
        -------
        tuple of numpy.ndarray
            The distances in the scaled space, and the clusters' numbers. Each is rows × n, nearest
            first. A row with no label has NaN and -1.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.NashKMeans.from_centers([[0], [10], [20]])
        >>> distances, clusters = model.nearest([[13]], 2)
        >>> distances.tolist(), clusters.tolist()
        ([[3.0, 7.0]], [[1, 2]])
        """
        n = integer("n", n, 1, self._model.clusters)
        distances, clusters = self._score(X, lambda scores: scores.nearest_few(n))[0]
        return distances, clusters.view(np.int32)

    @overload
    def transform(self, X: PandasTable) -> Any: ...
    @overload
    def transform(self, X: NativeFrame) -> pl.DataFrame: ...
    @overload
    def transform(self, X: ArrayLike | SparseMatrix) -> NDArray[np.float64]: ...
    def transform(self, X: Data) -> Any:
        """Measure each row's distance to each prototype, in the scaled space.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.

        Returns
        -------
        polars.DataFrame, pandas.DataFrame or numpy.ndarray
            A column per cluster: an array for an array or pandas, and Polars for other frames,
            unless `set_output` has chosen. They are named by `get_feature_names_out`, but the
            default Polars frame has any names from `rename`.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.NashKMeans(2).fit([[0], [1], [2], [9], [13]])
        >>> model.transform([[3]]).tolist()
        [[2.0, 8.0]]
        """
        values, results = self._measure(X, "distances")
        # The next step of a Pipeline refuses names other than those of the columns it was given.
        names = self.get_feature_names_out().tolist()
        if (container := self._output_container()) is None and results.library == "polars":
            return results.table(values, self._state.prototypes.names or names, "polars")
        return results.table(values, names, container)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Name the columns of `transform`, for scikit-learn.

        Parameters
        ----------
        input_features
            If they are given, they must be the model's.

        Returns
        -------
        numpy.ndarray
            The class's name in lower case, with each cluster's number.

        Examples
        --------
        >>> import equiclust as ec
        >>> ec.NashKMeans(2).fit([[0], [1], [9]]).get_feature_names_out().tolist()
        ['nashkmeans0', 'nashkmeans1']
        """
        fitted, prefix = only(self._outline), type(self).__name__.lower()
        if input_features is not None:
            given, own = np.asarray(input_features).tolist(), fitted.layout.given_names
            if len(given) != (width := self.n_features_in_):
                raise ValueError(f"input_features should have length equal to {width}")
            # scikit-learn has names of its own for columns that are only numbered.
            if fitted.from_frame and given != own and not all(map(str.isdigit, own)):
                raise ValueError("input_features is not equal to feature_names_in_")
        return np.array([f"{prefix}{cluster}" for cluster in range(fitted.clusters)], object)

    def score(self, X: Data, y: object = None, sample_weight: PerRow | None = None) -> float:
        """Measure how near the rows are to their prototypes. Higher is better.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.
        y
            Ignored.
        sample_weight
            Each row's weight: an array, a column name or an expression.

        Returns
        -------
        float
            Minus the weighted sum of squared distances, in the scaled space.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.NashKMeans(2).fit([[0], [1], [2], [9], [13]])
        >>> model.score([[3], [10]])
        -5.0
        """
        (distances,), parts, _ = self._score(
            X, lambda scores: [scores.nearest().distance], sample_weight
        )
        return -float(np.nansum(checked_weights(parts) * distances**2))

    @overload
    def mixture(self, X: PandasTable) -> Any: ...
    @overload
    def mixture(self, X: NativeFrame) -> pl.DataFrame: ...
    @overload
    def mixture(self, X: ArrayLike | SparseMatrix) -> NDArray[np.float64]: ...
    def mixture(self, X: Data) -> Any:
        """Give each row as the nearest convex mix of the prototypes: weights ≥ 0 that sum to 1.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.

        Returns
        -------
        polars.DataFrame, pandas.DataFrame or numpy.ndarray
            A column per cluster, in a table of the kind that `X` is, on its index for pandas.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.NashKMeans(2).fit([[0], [1], [2], [9], [13]])
        >>> model.mixture([[3], [20]]).round(2).tolist()
        [[0.8, 0.2], [0.0, 1.0]]
        """
        values, results = self._measure(X, "mixture")
        return results.table(values, cluster_columns(self._state), results.library)

    def explained_variance(self, X: Data, sample_weight: PerRow | None = None) -> float:
        """Measure how well the rows are explained as mixes of the prototypes.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.
        sample_weight
            Each row's weight: an array, a column name or an expression.

        Returns
        -------
        float
            1 − (squared residuals of `mixture`) / (squared distances to the mean of `X`), in the
            scaled space. It is 1 for a perfect fit, and below 0 if the mean alone does better: -inf
            if the rows are all alike.

        Examples
        --------
        >>> import equiclust as ec
        >>> model = ec.NashKMeans(2).fit([[0], [2], [8], [10]])
        >>> round(model.explained_variance([[0], [2], [8], [10]]), 2)
        0.97
        """
        rows = self._read(X, weights=sample_weight)
        return self._state.core.explained_variance(rows.parts, self._job())

    def _score(
        self,
        X: Data,
        ask: Callable[[Scores | SparseScores], _Arrays],
        weights: PerRow | None = None,
    ) -> tuple[_Arrays, list[Part], Results]:
        """Asks the one model, or each row's group's."""
        if is_sparse(X):
            sparse = self._read_sparse(X)
            found = ask(sparse) if sparse else _by_pieces(X, lambda rows: self._score(rows, ask)[0])
            rows_in_all = len(found[0])
            return (
                found,
                [Part(rows_in_all, [], *Roles(weights=weights).values(None, rows_in_all))],
                Results("numpy"),
            )
        if isinstance(model := self._dense, Fitted):
            rows = self._read(X, weights=weights)
            return ask(PlainScores(model, rows.parts, self._job())), rows.parts, rows.results
        reader = Reader(Roles(weights=weights), model=model.columns, keys=model.keys.names)
        frame, _, results = reader.read_columns(X)
        groups = model.keys.find(frame)
        grouped = model.layout.read(frame, groups, reader.roles.values(frame, frame.height))
        warn_of_empty_columns([grouped.part], model.columns, model.null_counts)
        with naming_the_group(model.keys):
            return ask(GroupScores(model, grouped, groups, self._job())), [grouped.part], results

    def _measure(self, X: Data, what: str) -> tuple[NDArray[np.float64], Results]:
        """A value for each row and cluster."""
        if what == "distances" and (sparse := self._read_sparse(X)):
            return sparse.distances(), Results("numpy")
        if is_sparse(X):
            return _by_pieces(X, lambda rows: self._measure(rows, what)[:1])[0], Results("numpy")
        fitted, rows = self._state, self._read(X)
        kind = self._output_container() or rows.results.library
        # A long Polars frame is made of these columns without a copy.
        by_column = kind == "polars" and len(rows) >= _LONG_FRAME_ROWS
        fuzziness = fitted.training.fuzziness
        values = fitted.core.measure(rows.parts, what, self._job(), fuzziness, by_column)
        return values.reshape(-1, fitted.clusters, order="F" if by_column else "C"), rows.results


def _by_pieces(X: Any, ask: Callable[[NDArray[Any]], _Arrays]) -> _Arrays:
    """Of sparse rows, for a dense model."""
    found = []
    for start, piece in pieces(X):
        try:
            found.append(ask(piece.toarray()))
        except ValueError as error:
            if start:
                raise ValueError(f"counting the rows from {start}, {error}") from None
            raise
    return [np.concatenate(arrays) for arrays in zip(*found, strict=True)]
