"""What the declarations of `compare` and `score` share."""

COMPARISON_FILES = (
    "measures.csv", "pairs.csv", "classes.csv", "thresholds.csv", "curves.csv", "influence.csv",
    "segments.csv",
)  # fmt: skip
