"""The clusters' colours."""

# Those of Okabe and Ito, which colour-blind readers can tell apart, and then five darker ones.
COLOURS = [
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#666666"),
    *("#332288", "#999933", "#882255", "#6b4012", "#9a63d9"),
]

# For values below and above those of all rows, which are fully shaded from so many standard
# deviations.
LOWER, HIGHER = "#ee9a44", "#5b9bd5"
FULL_SHADE = 1.5

# More would be too slow to draw and too many to read.
MOST_DRAWN = 200


def colour_of(cluster: int) -> str:
    return COLOURS[cluster % len(COLOURS)]
