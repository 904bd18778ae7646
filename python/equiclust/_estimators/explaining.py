"""What a fitted estimator says of its clusters."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Literal

import polars as pl

from equiclust._data.categories import listed
from equiclust._errors import DataWarning, warn
from equiclust._estimators.attributes import Attributes
from equiclust._explain.comparison import Comparison, comparison
from equiclust._explain.describe import description
from equiclust._explain.exemplars import exemplars_table, sparse_exemplars_table
from equiclust._explain.importance import importance_table
from equiclust._explain.members import Members
from equiclust._explain.profile import all_traits, profile_table
from equiclust._explain.report.document import Report
from equiclust._explain.rules.table import rule_variables, rules_table
from equiclust._explain.sparse_traits import sparse_profile
from equiclust._model.overwrite import overwrite
from equiclust._model.sparse import SparseFitted
from equiclust._sql.assignment import assignment_sql
from equiclust.typing import (
    Data,
    Dialect,
    Features,
    PerRow,
    Subject,
)


class Explaining(Attributes):
    """Profiles, examples, rules, SQL, comparisons and the report."""

    def profile(self, top: int = 5, of: Subject = "members") -> pl.DataFrame:
        """List the features in which each cluster differs most from all rows.

        Parameters
        ----------
        top
            The number of features per cluster.
        of
            `"members"` ranks by their mean, in the space that was clustered. `"prototype"` ranks by
            the prototype, which may be far more extreme.

        Returns
        -------
        polars.DataFrame
            A row per cluster and feature, by `rank`. `z_score` is the difference in standard
            deviations. `prototype`, `cluster_mean` and `overall_mean` are in input units. With
            categories, times or shares, `level`, `value` and `overall` give what was ranked in
            words. With gaps, `known_share` of the members have a value.

        Examples
        --------
        >>> import polars as pl, equiclust as ec
        >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50]})
        >>> model = ec.NashKMeans(2).fit(players)
        >>> model.profile()["cluster", "feature", "cluster_mean"].rows()
        [(0, 'homers', 1.0), (1, 'homers', 45.0)]
        """
        if isinstance(model := self._model, SparseFitted):
            return sparse_profile(model, top, of)
        return profile_table(all_traits(self._state, top, of))

    def exemplars(
        self,
        X: Data,
        n: int = 1,
        kind: Literal["extreme", "central"] = "extreme",
        eligible: PerRow | None = None,
        trim: float = 0.0,
    ) -> pl.DataFrame:
        """Find real rows that show each cluster.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.
        n
            The most rows per cluster.
        kind
            Central rows are nearest to the mean of their cluster's members. Extreme rows are
            farthest from the other clusters' extreme rows.
        eligible
            The rows that may be chosen: a Boolean array, column name or expression.
        trim
            The share of the rows, the most isolated, that may not be chosen.

        Returns
        -------
        polars.DataFrame
            `cluster`, `rank` (from 1) and `row_index`, then all the columns of `X`, unless
            the rows stay sparse.

        Examples
        --------
        >>> import polars as pl, equiclust as ec
        >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50]})
        >>> model = ec.NashKMeans(2).fit(players)
        >>> model.exemplars(players)["cluster", "homers"].rows()
        [(0, 0), (1, 50)]
        """
        if not trim and (sparse := self._read_sparse(X, eligible=eligible)):
            return sparse_exemplars_table(sparse, n, kind)
        rows = self._read(X, id=self._roles.id, eligible=eligible, all_columns=True)
        return exemplars_table(self._state, rows, n, kind, trim, self._job())

    def describe(self, X: Data, *, sample_weight: PerRow | None = None) -> pl.DataFrame:
        """Say who is in each cluster, by every column of `X`, whether or not it is a feature.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.
        sample_weight
            Each row's weight. By default, any name or expression of `fit`'s that applies.

        Returns
        -------
        polars.DataFrame
            A row per cluster and column with its `mean` and quartiles, or up to ten with its
            levels, each with its `share` and `lift`. The `overall` columns give the same for all
            rows, and `value` and `overall` say it in words. Columns come in the order of `profile`,
            by the size of `z_score`. `difference` is how far the cluster's and all rows' shares
            differ at most: on one level, below one threshold, or without a value. Under
            `scale="share"` the features are shares of their row, which a row of zeros lacks, and
            `row total` is added. The id, the weights, free text and nested columns are left out,
            unless they are features.

        Examples
        --------
        >>> import polars as pl, equiclust as ec
        >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50], "bats": list("LRRLL")})
        >>> model = ec.NashKMeans(2).fit(players, features="homers")
        >>> model.describe(players).filter(cluster=1)["column", "value", "overall"].rows()
        [('homers', '45 (42.5 to 47.5)', '2 (1 to 40)'), ('bats', '"L": 100%', '60%')]
        """
        return description(self._members(X, sample_weight), self._no_traits(sample_weight))

    def importance(self, X: Data, *, sample_weight: PerRow | None = None) -> pl.DataFrame:
        """Say how much each column has to do with the clusters.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position. Of
            more than 100,000 rows, or fewer wide ones, a sample is read.
        sample_weight
            Each row's weight. By default, any name or expression of `fit`'s that applies.

        Returns
        -------
        polars.DataFrame
            A row per feature `column`, by falling `explained`: the share of its scaled variance
            that lies between clusters. `relabelled` is the share of the rows whose label changes
            if the column is missing. `echoes` lists the columns that nearly repeat it, with a
            correlation of 0.9 or more in either direction.

        Examples
        --------
        >>> import polars as pl, equiclust as ec
        >>> players = pl.DataFrame({"homers": [0, 0, 40, 40], "age": [20, 30, 20, 30]})
        >>> ec.NashKMeans(2).fit(players).importance(players).rows()
        [('homers', 1.0, 0.5, []), ('age', 0.0, 0.0, [])]
        """
        return importance_table(self._members(X, sample_weight))

    def rules(
        self,
        X: Data,
        max_rules: int | None = None,
        *,
        features: Features | None = None,
        sample_weight: PerRow | None = None,
    ) -> pl.DataFrame:
        """Find a few readable conditions that imitate the labels. This needs the `rules` extra.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position.
        max_rules
            The most rules in all. By default, three for each cluster.
        features
            The columns that the rules may use, which need not be the model's. By default, its own.
        sample_weight
            Each row's weight. By default, any name or expression of `fit`'s that applies.

        Returns
        -------
        polars.DataFrame
            Each `rule` in words and as `sql`, with its `cluster`, the `rows` that meet it, the
            share of those that are in the cluster (`precision`), and the share of the cluster that
            they are (`coverage`). Every row meets exactly one rule.

        Examples
        --------
        >>> import polars as pl, equiclust as ec
        >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50], "bats": list("LRRLL")})
        >>> model = ec.NashKMeans(2).fit(players, features="homers")
        >>> model.rules(players)["cluster", "rule", "precision"].rows()
        [(0, 'homers < 20', 1.0), (1, 'homers ≥ 20', 1.0)]
        """
        members = self._members(X, sample_weight)
        return rules_table(members, rule_variables(members, features), max_rules)

    def to_sql(self, dialect: Dialect = "duckdb") -> str:
        """Give `predict` as one SQL expression over the raw columns.

        Parameters
        ----------
        dialect
            `"duckdb"`, `"postgres"` or `"sqlite"`.

        Returns
        -------
        str
            An expression that gives a row's cluster, by name if it has one, or NULL.

        Examples
        --------
        >>> import polars as pl, equiclust as ec
        >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50], "bats": list("LRRLL")})
        >>> model = ec.NashKMeans(2).fit(players, features="homers")
        >>> query = f"SELECT *, {model.to_sql('postgres')} AS segment FROM players"
        >>> '"homers"' in query
        True
        """
        return assignment_sql(self._state, dialect)

    def compare(
        self,
        before: Data,
        after: Data,
        id: str | None = None,
        *,
        sample_weight: str | pl.Expr | float | None = None,
    ) -> Comparison:
        """Label two tables, and say what changed between them.

        Parameters
        ----------
        before, after
            Frames, which are matched to the model by column name, or arrays, by position.
        id
            A column that names the rows in both, for `moves`.
        sample_weight
            Each row's weight. By default, any name or expression of `fit`'s, which both tables then
            need. 1 counts every row alike.

        Returns
        -------
        Comparison
            With the frames `sizes`, `drift` and, given `id`, `moves`.

        Examples
        --------
        >>> import polars as pl, equiclust as ec
        >>> then = pl.DataFrame({"name": list("ABC"), "homers": [0, 2, 40]})
        >>> now = pl.DataFrame({"name": list("ABD"), "homers": [1, 35, 45]})
        >>> model = ec.NashKMeans(2).fit(then, id="name")
        >>> model.compare(then, now, id="name").moves.rows()
        [(0, 0, 1), (0, 1, 1), (1, None, 1), (None, 1, 1)]
        """
        sides = (before, "before"), (after, "after")
        then, now = (self._members(X, sample_weight, id, side) for X, side in sides)
        return comparison(then, now, id)

    def report(
        self,
        X: Data,
        path: str | os.PathLike[str] | None = None,
        *,
        title: str | None = None,
        labels: Mapping[str, str] | None = None,
        examples: int = 0,
        sample_weight: PerRow | None = None,
    ) -> Report:
        """Make one HTML page about the clusters of `X`, which opens offline.

        Parameters
        ----------
        X
            A frame, which is matched to the model by column name, or an array, by position. The
            page summarises all its columns, with no figure or level from fewer than five rows.
        path
            A file to write it to. An old one is replaced only once the new one is whole.
        title
            The page's heading.
        labels
            The words for some columns, such as `{"spend": "Spend ($)"}`.
        examples
            The rows to show for each cluster, with their id and some features. By default the page
            has no row and no id.
        sample_weight
            Each row's weight. By default, any name or expression of `fit`'s that applies.

        Returns
        -------
        Report
            A notebook shows it, and its `html` is the page.

        Examples
        --------
        >>> import polars as pl, equiclust as ec
        >>> players = pl.DataFrame({"homers": [0, 1, 2, 40, 50], "bats": list("LRRLL")})
        >>> model = ec.NashKMeans(2).fit(players, features="homers")
        >>> report = model.report(players, "players.html", labels={"homers": "Home runs"})
        """
        # This is imported when it is used, which keeps `import equiclust` light.
        from equiclust._explain.report.page import report_of

        members = self._members(X, sample_weight, self._roles.id)
        report = report_of(members, self._no_traits(sample_weight), title, labels, examples)
        if path is not None:
            overwrite(path, report.html.encode())
        return report

    def _no_traits(self, weights: PerRow | None) -> set[str | None]:
        """The columns of the id and of the weights."""
        names = {self._roles.id}
        for given in (weights, self._roles.weights):
            if isinstance(given, str | pl.Expr):
                names.update([given] if isinstance(given, str) else given.meta.root_names())
        return names

    def _members(
        self, X: Any, weights: PerRow | None, id: str | None = None, side: str | None = None
    ) -> Members:
        """All the columns of `X` are read, since any may be described.

        `side` names one of two tables that are compared.
        """
        if weights is None:
            X = self._reader(id=id, weights=self._roles.weights).open(X)
            weights = _weights_of_fit(self._roles.weights, X.columns, side)
        rows = self._read(X, id=id, weights=weights, all_columns=True)
        rising = isinstance(self._model, SparseFitted)
        return Members.of(self._state, rows, self._job(), rising=rising)


def _weights_of_fit(kept: PerRow | None, columns: list[str], side: str | None) -> PerRow | None:
    """Those that apply to a table with these columns."""
    if kept is None:
        return None
    cause = "the model was fitted with weights that it did not keep"
    if isinstance(kept, str | pl.Expr):
        needed = [kept] if isinstance(kept, str) else kept.meta.root_names()
        absent = [name for name in dict.fromkeys(needed) if name not in columns]
        if columns and not absent:
            return kept
        cause = f"{side or 'X'} lacks {listed(absent) or 'the columns'}, which weighted the fit"
        if side:
            # A change of weights would pass for a change in the rows.
            raise ValueError(f"{cause}; add it, or pass sample_weight=1 to count all rows alike")
    warn(f"{cause}, so all rows count alike; pass sample_weight=, or 1 to mean that", DataWarning)
    return None
