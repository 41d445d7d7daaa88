"""Classifiers of states in time."""
