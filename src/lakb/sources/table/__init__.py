"""Tables as people save them: CSV, TSV, XLSX, ODS, JSON or Parquet in, checked and typed columns out.

A reader finds its header in one of a file's `sheets`, and takes the `Table` below it batch by batch.
"""

from lakb.sources.table.rows import Rows
from lakb.sources.table.sheets import Sheet, fold, sheets
from lakb.sources.table.tables import Table, find_table, header_words, is_called, widest_table

__all__ = [
    "Rows",
    "Sheet",
    "Table",
    "find_table",
    "fold",
    "header_words",
    "is_called",
    "sheets",
    "widest_table",
]
