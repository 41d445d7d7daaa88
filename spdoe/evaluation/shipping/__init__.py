"""A study's classifier, with or without a remedy, as a model that works outside the study."""
