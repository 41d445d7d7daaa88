"""The one table reader, for files, frames and arrays, and scikit-learn's bundled sets."""

from spdoe.inputs.table.cells import Layout, Table
from spdoe.inputs.table.read import BUNDLED, bundled, read_table

__all__ = ["BUNDLED", "Layout", "Table", "bundled", "read_table"]
