"""Other people's tables, as they save them, read into columns of numbers. It needs no PyTorch."""

from pilco.tables.layout import Layout, Table
from pilco.tables.sources import Source, read_table

__all__ = ["Layout", "Source", "Table", "read_table"]
