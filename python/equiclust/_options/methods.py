"""What sets each method apart. Other modules ask these descriptions, and compare no names."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Method:
    """A clustering method, as far as the Python side needs to know it."""

    name: str
    """The estimator's name, by which the core and model files know the method too."""
    own_options: tuple[str, ...]
    """The options that it has beside those of every method."""
    row_prototypes: bool = False
    """Each prototype is one of the rows."""
    fuzzy: bool = False
    """Rows belong to clusters by degrees."""
    mixes: bool = False
    """Prototypes are mixes of rows, and a row belongs to the largest part of its own mix."""
    takes_eligible: bool = False
    """A fit can be told which rows may be prototypes."""
    restarts: bool = True
    """Its own search makes `n_init` restarts. Otherwise `n_init` repeats the whole fit."""
    starts_from_labels: bool = False
    """`init` may be a label per row."""
    takes_sparse: bool = False
    """It can fit sparse rows as they are."""

    def with_real_rows(self, real_rows: object) -> Method:
        """The method under that option, if it has it."""
        return replace(self, row_prototypes=bool(real_rows)) if self.mixes else self

    @property
    def cites_rows(self) -> bool:
        """Whether its result names rows of the table."""
        return self.row_prototypes or self.mixes

    def check_masks(self, eligible: object, keep: object) -> None:
        if keep is not None and (self.mixes or not self.row_prototypes):
            raise TypeError(f"{self.name} takes no keep=; only KMaxoids and KMedoids do")
        if eligible is not None and not self.takes_eligible:
            others = " and ".join(name for name, other in METHODS.items() if other.takes_eligible)
            raise TypeError(f"{self.name} takes no eligible=; only {others} do")


K_MAXOIDS = Method(
    "KMaxoids", ("n_init", "trim"), row_prototypes=True, takes_eligible=True, takes_sparse=True
)
K_MEDOIDS = Method("KMedoids", ("n_init",), row_prototypes=True)
NASH_KMEANS = Method(
    "NashKMeans",
    (
        "algorithm",
        "effort",
        "tol",
        "min_share",
        "max_share",
        "fuzziness",
        "n_init",
        "verbose",
        "copy_x",
    ),
    restarts=False,
    starts_from_labels=True,
    takes_sparse=True,
)
FUZZY_CMEANS = Method("FuzzyCMeans", ("fuzziness", "tol", "n_init"), fuzzy=True)
ARCHETYPES = Method(
    "Archetypes", ("real_rows", "trim", "n_init", "tol"), mixes=True, takes_eligible=True
)

METHODS = {
    method.name: method for method in (K_MAXOIDS, K_MEDOIDS, NASH_KMEANS, FUZZY_CMEANS, ARCHETYPES)
}
