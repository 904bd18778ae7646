"""What sets each method apart. Other modules ask these descriptions, and compare no names."""

from __future__ import annotations

from dataclasses import dataclass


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
    takes_eligible: bool = False
    """A fit can be told which rows may be prototypes."""
    starts_from_labels: bool = False
    """`init` may be a label per row."""

    def check_eligible(self, eligible: object) -> None:
        if eligible is not None and not self.takes_eligible:
            others = " or ".join(name for name, other in METHODS.items() if other.takes_eligible)
            raise TypeError(f"{self.name} takes no eligible=; only {others} does")


K_MAXOIDS = Method("KMaxoids", ("n_init", "trim"), row_prototypes=True, takes_eligible=True)
K_MEDOIDS = Method("KMedoids", ("n_init",), row_prototypes=True)
NASH_KMEANS = Method(
    "NashKMeans", ("algorithm", "effort", "tol", "fuzziness"), starts_from_labels=True
)
FUZZY_CMEANS = Method("FuzzyCMeans", ("fuzziness", "tol", "n_init"), fuzzy=True)

METHODS = {method.name: method for method in (K_MAXOIDS, K_MEDOIDS, NASH_KMEANS, FUZZY_CMEANS)}
