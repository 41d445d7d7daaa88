"""The classifiers of a study: how each is made, what it is given, and how it is fitted."""
