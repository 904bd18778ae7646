"""A small decision tree that imitates a model's labels.

scikit-learn grows a larger tree on a sample. Its best subtree agrees more often than a tree grown
to that size, which pays for rounding the thresholds.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from equiclust._explain.members import Members, totals_by
from equiclust._explain.rules.questions import Question, Topic

_Rows = NDArray[np.intp]

# The larger tree has this many times the leaves. More find better subtrees, more slowly.
_OVERGROWTH = 4
# The sample's rows times columns, and its least rows. More agree better, and take longer.
_SAMPLE_VALUES = 1_000_000
_LEAST_SAMPLE = 5_000

_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(eq=False)
class Node:
    """A leaf, or a question with the nodes for yes and for no."""

    number: int
    """In the order of growth."""
    question: Question | None = None
    children: list[Node] = field(default_factory=list)
    label: int = 0
    agreeing: float = 0
    """The weight of its rows that have its label."""

    def divide(self, rows: _Rows) -> Iterator[tuple[Node, _Rows]]:
        if self.question is not None:
            answers = self.question.ask(rows)
            yield from zip(self.children, (rows[answers], rows[~answers]), strict=True)

    def walk(self, rows: _Rows) -> Iterator[tuple[Node, _Rows]]:
        """Each node with its rows, parents first. A question may be changed before it is asked."""
        waiting = [(self, rows)]
        while waiting:
            node, own = waiting.pop()
            yield node, own
            waiting += node.divide(own)

    def vote(self, members: Members) -> list[Node]:
        """Gives each node its rows' commonest label, and returns the nodes, parents first."""
        nodes = []
        for node, rows in self.walk(np.flatnonzero(members.takes_part)):
            totals = totals_by(members.labels[rows], members.weights[rows], members.fitted.clusters)
            node.label, node.agreeing = int(totals.argmax()), totals.max()
            nodes.append(node)
        return nodes


def best_tree(members: Members, topics: list[Topic], leaves: int) -> tuple[Node, float]:
    """Also returns how much more weight it labels alike than the tree first did at that size."""
    root = _grown(members, topics, max(2, _OVERGROWTH * leaves))
    nodes = root.vote(members)
    is_early = {node: node.number < 2 * leaves - 1 for node in nodes}
    early_leaves = (n for n in nodes if is_early[n] and not any(map(is_early.get, n.children)))
    plain = sum(node.agreeing for node in early_leaves)
    return root, prune(nodes, leaves) - plain


def prune(nodes: list[Node], leaves: int) -> float:
    """Cuts the tree to its best subtree of at most that many leaves, and returns its agreement."""
    # For each node and number of leaves less one: the best agreement, and the same count for yes.
    best: dict[Node, NDArray[np.float64]] = {}
    for_yes: dict[Node, NDArray[np.intp]] = {}
    for node in reversed(nodes):
        yes, no = [best[child] for child in node.children] or [np.empty(0)] * 2
        best[node] = np.full(min(leaves, max(1, len(yes) + len(no))), node.agreeing)
        for_yes[node] = np.zeros(len(best[node]), np.intp)
        for count, agreeing in enumerate(yes):
            span = slice(count + 1, count + 1 + len(no))
            offered = agreeing + no[: len(best[node][span])]
            for_yes[node][span][offered > best[node][span]] = count
            best[node][span] = np.maximum(best[node][span], offered)
    waiting = [(nodes[0], len(best[nodes[0]]))]
    while waiting:
        node, allowed = waiting.pop()
        if (count := int(best[node][:allowed].argmax())) == 0:
            node.question, node.children = None, []
        else:
            yes_leaves = int(for_yes[node][count]) + 1
            waiting += zip(node.children, (yes_leaves, count + 1 - yes_leaves), strict=True)
    return float(best[nodes[0]].max())


def drop_narrow_questions(root: Node, members: Members) -> None:
    """Removes each question that sets apart fewer than the least rows, or as few known values."""
    if members.least_rows == 1:
        return
    for node, rows in root.walk(np.flatnonzero(members.takes_part)):
        while question := node.question:
            says_yes, is_known = question.ask(rows), ~np.isnan(question.topic.values[rows])
            counts = np.r_[np.bincount(says_yes, minlength=2), np.bincount(says_yes[is_known])]
            if not np.any((counts > 0) & (counts < members.least_rows)):
                break
            larger = node.children[int(counts[0] > counts[1])]
            node.question, node.children = larger.question, larger.children


def _grown(members: Members, topics: list[Topic], leaves: int) -> Node:
    questions = [one for topic in topics for one in topic.questions(members.weights)]
    rows, weights = _sample(members, topics, max(_LEAST_SAMPLE, _SAMPLE_VALUES // len(questions)))
    # scikit-learn warns if over half of the rows have different labels. It skips those of weight 0.
    spare = max(0, 2 * len(np.unique(members.labels[rows])) - len(rows))
    rows, weights = np.pad(rows, (0, spare), "edge"), np.pad(weights, (0, spare))
    # The tree works in float32, so it gets ranks in place of numbers.
    ranked = list(members.each(lambda question: _ranked(question, rows), questions))
    matrix = np.column_stack([ranks for _, ranks in ranked])
    classifier = _decision_tree()(max_leaf_nodes=leaves, random_state=0)
    tree = classifier.fit(matrix, members.labels[rows], sample_weight=weights).tree_
    nodes = [Node(number) for number in range(tree.node_count)]
    for node, yes, no, column, cut in zip(
        nodes, tree.children_left, tree.children_right, tree.feature, tree.threshold, strict=True
    ):
        if yes >= 0:
            node.question, node.children = questions[column], [nodes[yes], nodes[no]]
            if node.question.topic.levels is None:
                node.question = replace(node.question, value=ranked[column][0][int(cut) + 1])
    return nodes[0]


def _ranked(question: Question, rows: _Rows) -> tuple[NDArray[np.float64], NDArray[np.float32]]:
    """The distinct values, and each row's place among them. Lower places say yes."""
    if question.topic.levels is not None:
        return np.empty(0), (~question.ask(rows)).astype(np.float32)
    gap = -np.inf if question.gap_says_yes else np.inf
    values, ranks = np.unique(
        np.nan_to_num(question.topic.values[rows], nan=gap), return_inverse=True
    )
    return values, ranks.astype(np.float32)


def _sample(members: Members, topics: list[Topic], size: int) -> tuple[_Rows, NDArray[np.int64]]:
    """Rows and their weights, in an order that comes from their values."""
    hashes = members.labels.astype(np.uint64)
    for topic in topics:
        hashes = (hashes ^ np.nan_to_num(topic.values, nan=np.inf).view(np.uint64)) * _MIXER
        hashes ^= hashes >> np.uint64(29)
    order = np.flatnonzero(members.takes_part)
    order = order[np.argsort(hashes[order])]
    # Copies become one row, with their summed weight.
    is_last = np.r_[hashes[order][1:] != hashes[order][:-1], True]
    order, reach = order[is_last], np.cumsum(members.weights[order])[is_last]
    if len(order) <= size:
        return order, np.diff(reach, prepend=0)
    steps = (np.arange(size) + 0.5) / size * reach[-1]
    places, counts = np.unique(np.searchsorted(reach, steps), return_counts=True)
    return order[places], counts.astype(np.int64)


def _decision_tree() -> Any:
    try:
        from sklearn.tree import DecisionTreeClassifier
    except ImportError:
        raise ImportError(
            'rules need the rules extra: pip install scikit-learn, or pip install ".[rules]" in a '
            "checkout of equiclust"
        ) from None
    return DecisionTreeClassifier
