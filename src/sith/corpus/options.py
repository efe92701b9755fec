"""The options that say how to read the user's files."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FileOptions:
    header: bool = True  # A table's first row names its columns.
    encoding: str | None = None
    sheet: str | None = None  # of a workbook
    progress: bool = False
