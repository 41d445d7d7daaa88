"""A study of several tables, described for the methods section of a paper."""

from importlib import import_module

from spdoe.report.words import count, listed
from spdoe.several.report.summary import Summary


def methods(summary: Summary) -> str:
    name, first = next(iter(summary.each.items()))
    across = (
        "The classifiers were ranked on each table, and their ranks were compared by Friedman's "
        "and Nemenyi's tests."
        if summary.ranking
        else "The results were averaged over the tables with equal weights, taking the tables as a "
        "random sample."
    )
    example = import_module(f"{type(first).__module__.rpartition('.')[0]}.methods").methods(first)
    return (
        f"We ran the same study on {count(len(summary.each), 'table')}: "
        f"{listed(summary.each, 40)}. "
        f"{across} On {name}, for example, the study was as follows. {example}"
    )
