"""The report as an object."""

from __future__ import annotations

from dataclasses import dataclass
from html import escape


@dataclass(frozen=True, repr=False)
class Report:
    """What a model's `report` returns. A notebook shows it.

    Attributes
    ----------
    title : str
        The page's heading.
    html : str
        The whole page, which has no script and fetches nothing.

    Examples
    --------
    >>> import equiclust as ec
    >>> X = [[0], [1], [2], [40], [50]]
    >>> ec.NashKMeans(2).fit(X).report(X, title="Players").html[:15]
    '<!DOCTYPE html>'
    """

    __module__ = "equiclust"

    title: str
    html: str

    def __repr__(self) -> str:
        return f"<Report {self.title!r}: see it in a notebook, or write its .html to a file>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's style and the notebook's apart. Its links to sections need a base
        # of their own.
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            f'<iframe sandbox title="{escape(self.title)}" srcdoc="{escape(page)}" '
            'style="width:100%;height:48rem;border:0"></iframe>'
        )
