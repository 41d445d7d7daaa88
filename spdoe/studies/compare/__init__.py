"""Compare classifiers on one table. `score` shares the assessment, the study and the result."""
