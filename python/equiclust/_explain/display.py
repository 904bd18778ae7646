"""A model's summary, as text and as HTML."""

from __future__ import annotations

from html import escape

from equiclust._data.group_keys import shown_key
from equiclust._explain.amounts import format_share
from equiclust._explain.caution import caution
from equiclust._explain.sparse_traits import for_summary
from equiclust._explain.traits import Traits
from equiclust._model.contents import Model
from equiclust._model.fitted import Fitted
from equiclust._model.grouped import Grouped
from equiclust._model.sparse import SparseFitted

SHOWN_CLUSTERS = 12
_SHOWN_FEATURES = 3
_SHOWN_GAPS = 8
_SHOWN_SHARES = 8
_RIGHT_ALIGNED = ("rows", "share")


def _prototype_ids(fitted: Fitted, shown: int) -> list[str] | None:
    """What to call each of the first prototypes, if prototypes are rows."""
    if fitted.prototypes.ids is not None:
        return [str(value) for value in fitted.prototypes.ids[:shown].to_list()]
    if fitted.training.positions is not None:
        return [f"row {row}" for row in fitted.training.positions[:shown]]
    return None


def _table(fitted: Fitted, *, rising: bool = False) -> list[tuple[str, ...]]:
    """A header, then the first clusters. The others cost nothing."""
    shown = min(fitted.clusters, SHOWN_CLUSTERS)
    traits = Traits.of(
        fitted,
        "members" if fitted.training.rows else "prototype",
        _SHOWN_FEATURES,
        shown,
        rising=rising,
        in_runs=True,
    )
    columns = {
        "cluster": [fitted.title(cluster) for cluster in range(shown)],
        "rows": [f"{size:,}" for size in fitted.training.sizes[:shown]],
        "share": [format_share(value) for value in fitted.training.shares[:shown]],
        "prototype": _prototype_ids(fitted, shown),
        f"{traits.meaning} (overall)": [distinctions(traits, row) for row in range(shown)],
    }
    return list(zip(*([name, *cells] for name, cells in columns.items() if cells), strict=True))


def distinctions(traits: Traits, cluster: int) -> str:
    if traits.fitted.training.sizes[cluster] == 0 and traits.subject == "members":
        return "no members"
    phrases = []
    for rank, (feature, z_score) in enumerate(
        zip(traits.features[cluster], traits.z_scores[cluster], strict=True)
    ):
        # Shares are ranked by their roots, whose mean can lie on the other side.
        rise = traits.values[cluster, rank] - traits.overall[cluster, rank] if z_score else 0
        value, overall = traits.texts(cluster, rank)
        rise = 0 if value == overall else rise
        arrow = "↑" if rise > 0 else "↓" if rise < 0 else "="
        if (rank == 0 or traits.strengths[cluster, rank] >= 0) and (
            text := traits.phrase(cluster, rank, arrow)
        ):
            phrases.append(f"{traits.fitted.layout.names[feature]} {text}")
    return ", ".join(phrases)


def _footer(fitted: Fitted, features: int) -> str:
    if fitted.training.rows == 0:
        return f"{fitted.clusters:,} given centres"
    training = fitted.training
    footer = f"{sum(training.sizes):,} rows, {features} features"
    if training.explained_variance is None:
        footer += f", inertia {training.inertia:.6g}"
    else:
        footer += f", explained variance {training.explained_variance:.3f}"
    if not training.converged:
        footer += ", not converged"
    if training.left_out:
        footer += f". {_left_out(fitted)}"
    if training.agreement is not None:
        footer += f". {_agreement(training.agreement)}"
    hidden = fitted.clusters - SHOWN_CLUSTERS
    return f"… and {hidden} more clusters. {footer}" if hidden > 0 else footer


def _left_out(fitted: Fitted) -> str:
    training = fitted.training
    rows = f"{training.left_out:,} {'row was' if training.left_out == 1 else 'rows were'} left out"
    if fitted.missing == "partial" or training.null_counts is None:
        return f"{rows} for having no value"
    counts = dict(zip(fitted.layout.names, training.null_counts.tolist(), strict=True))
    names = sorted((name for name in counts if counts[name]), key=lambda name: -counts[name])
    listed = ", ".join(f"{name} ({counts[name]:,})" for name in names[:_SHOWN_GAPS])
    more = f" and {len(names) - _SHOWN_GAPS:,} more" if len(names) > _SHOWN_GAPS else ""
    return f"{rows} for gaps in {listed}{more}"


def _group_table(model: Grouped) -> list[tuple[str, ...]]:
    """A header, then the first groups."""
    table = [(*model.keys.names[:_SHOWN_FEATURES], "rows", "clusters' shares")]
    for group, key in enumerate(model.keys.frame[:SHOWN_CLUSTERS, :_SHOWN_FEATURES].rows()):
        shares = model.field("shares").at(group)
        cells = list(map(format_share, shares[:_SHOWN_SHARES]))
        if model.is_aligned:
            numbers = zip(model.numbers.at(group), cells, strict=False)
            cells = [
                f"{model.names[number] if model.names else number}: {cell}"
                for number, cell in numbers
            ]
        text = ", ".join(cells + ["…"] * (len(shares) > _SHOWN_SHARES)) or "no row to fit"
        table.append((*map(shown_key, key), f"{int(model.field('sizes').at(group).sum()):,}", text))
    return table


def _group_footer(model: Grouped) -> str:
    sizes, groups = model.field("sizes"), model.layout.groups
    inertia = model.field("inertia").values.sum()
    sentences = [f"… and {groups - SHOWN_CLUSTERS:,} more groups"] * (groups > SHOWN_CLUSTERS)
    sentences.append(
        f"{int(sizes.values.sum()):,} rows in {groups:,} {'group' if groups == 1 else 'groups'}, "
        f"{len(model.columns.given_names)} features, inertia {inertia:.6g}"
        + ", not converged"
        * (not model.field("converged").values.all())
    )
    if small := int(((sizes.lengths > 0) & (sizes.lengths < model.clusters)).sum()):
        sentences.append(f"Groups with fewer than {model.clusters} clusters: {small:,}")
    if empty := int((sizes.lengths == 0).sum()):
        sentences.append(f"Groups with no row to fit, and so no labels: {empty:,}")
    if (agreeing := model.stack.get("agreeing")) is not None:
        sentences.append(
            _agreement(agreeing.values.sum() / sizes.sums()[agreeing.lengths > 0].sum())
        )
    return ". ".join([*sentences, "Use group(key) for one group's model"])


def _agreement(share: float) -> str:
    return f"The old model would have labelled {share:.1%} of the rows the same"


def _summary(model: Model) -> tuple[list[tuple[str, ...]], str]:
    if isinstance(model, Grouped):
        return _group_table(model), _group_footer(model)
    if isinstance(model, SparseFitted):
        narrow = for_summary(model, _SHOWN_FEATURES, SHOWN_CLUSTERS)
        # Most rows lack most features, so nobody could name a cluster by what it lacks.
        return _table(narrow, rising=True), _footer(narrow, model.width)
    footer = _footer(model, len(model.layout.given_names))
    return _table(model), "\n".join(filter(None, (footer, caution(model))))


def summary_text(call: str, model: Model) -> str:
    table, footer = _summary(model)
    return "\n".join([call, *aligned(table), footer])


def aligned(rows: list[tuple[str, ...]]) -> list[str]:
    """The lines of a table, from its header and its other rows."""
    columns = [_padded(column) for column in zip(*rows, strict=True)]
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def _padded(column: tuple[str, ...]) -> list[str]:
    """A header and its cells, all of one width."""
    width = max(map(len, column))
    pad = str.rjust if column[0] in _RIGHT_ALIGNED else str.ljust
    return [pad(cell, width) for cell in column]


def summary_html(call: str, model: Model) -> str:
    (header, *body), footer = _summary(model)
    rows = _html_row("th", header) + "".join(_html_row("td", row) for row in body)
    lines = "<br>".join(map(escape, footer.split("\n")))
    return f"<code>{escape(call)}</code><table>{rows}</table><small>{lines}</small>"


def _html_row(tag: str, cells: tuple[str, ...]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
