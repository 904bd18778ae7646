"""The table of rules, with what each is worth on the rows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import polars as pl

from equiclust._checks import integer
from equiclust._data.categories import listed
from equiclust._data.request import Request
from equiclust._explain.members import Members
from equiclust._explain.rules.conditions import Condition
from equiclust._explain.rules.questions import Topic
from equiclust._explain.rules.rounding import round_thresholds
from equiclust._explain.rules.tree import best_tree, drop_narrow_questions, prune
from equiclust._explain.variables import Variable, features_of, on_sphere, other_columns
from equiclust._model.tables import cluster_column
from equiclust.typing import Features

_RULES_PER_CLUSTER = 3
_MOST_RULES = 3_000

_SCHEMA = {
    "cluster": pl.UInt32,
    "rule": pl.String,
    "sql": pl.String,
    "rows": pl.Int64,
    "precision": pl.Float64,
    "coverage": pl.Float64,
}


def rule_variables(members: Members, features: Features | None) -> list[Variable]:
    """The model's features as it sees them, or else the columns that `features` means."""
    rows, variables = members.rows, list(features_of(members.rows))
    if members.fitted.scale == "share":
        variables = list(map(on_sphere(rows, "share")[0], variables))
    if features is None:
        return variables
    if rows.frame is None:
        raise TypeError("features= names columns, which an array lacks; pass a frame")
    names = Request(features).chosen(rows.frame.schema, ())
    chosen = [one for one in (*variables, *other_columns(rows, ())) if one.column.name in names]
    if unusable := sorted(set(names) - {one.column.name for one in chosen}):
        raise TypeError(
            f"rules need numbers, times or levels, which {listed(unusable)} does not hold"
        )
    if not chosen:
        raise ValueError("features= picks no column")
    return chosen


def rules_table(
    members: Members, variables: Sequence[Variable], max_rules: int | None, *, has_sql: bool = True
) -> pl.DataFrame:
    if max_rules is None:
        max_rules = min(_RULES_PER_CLUSTER * members.fitted.clusters, _MOST_RULES)
    leaves = integer("max_rules", max_rules, 1, _MOST_RULES)
    topics = [Topic.of(variable, members) for variable in variables]
    root, lead = best_tree(members, topics, leaves)
    round_thresholds(root, members, lead)
    drop_narrow_questions(root, members)
    # Rounding can leave a question that no longer helps.
    prune(root.vote(members), leaves)

    totals, lines = members.totals(), []
    conditions: dict[int, dict[Topic, Condition]] = {root.number: {}}
    for node, rows in root.walk(np.flatnonzero(members.weights)):
        own = conditions[node.number]
        if question := node.question:
            condition = own.get(question.topic, Condition(question.topic))
            for child, answer in zip(node.children, (True, False), strict=True):
                conditions[child.number] = own | {question.topic: condition.given(question, answer)}
            continue
        text = " and ".join(condition.text() for condition in own.values()) or "every row"
        sql = " AND ".join(condition.sql() for condition in own.values() if has_sql) or "TRUE"
        precision = node.agreeing / members.weights[rows].sum()
        lines.append(
            (node.label, text, sql, len(rows), precision, node.agreeing / totals[node.label])
        )
    table = pl.DataFrame(lines, _SCHEMA, orient="row")
    table = table.sort("cluster", "coverage", "rule", descending=[False, True, False])
    return table.with_columns(cluster=cluster_column(members.fitted).gather(table["cluster"]))
