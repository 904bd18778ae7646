"""The clusters' colours."""

# The palette of Okabe and Ito, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#666666"]

# More would be too slow to draw and too many to read.
MOST_DRAWN = 200


def colour_of(cluster: int) -> str:
    return COLOURS[cluster % len(COLOURS)]
