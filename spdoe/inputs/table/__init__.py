"""The one table reader, for files, frames and arrays, and scikit-learn's bundled sets."""

from spdoe.inputs.table.cells import Table
from spdoe.inputs.table.read import bundled, read_table
from spdoe.inputs.table.sample import Sample

__all__ = ["Sample", "Table", "bundled", "read_table"]
