"""Simulated populations, their faults and their Bayes rule."""
