"""Writing files so that a reader, or a crash, never meets half of one."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from sith.errors import SithError

if TYPE_CHECKING:
    import pandas as pd


def write_atomically(path: Path, content: bytes) -> None:
    unfinished = path.with_name(f".{path.name}.{os.getpid()}.sith.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with unfinished.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)
    except OSError as error:
        raise SithError(f"Cannot write {path}: {error.strerror}. Mend that, or save elsewhere.") from None


def write_table(path: Path, table: "pd.DataFrame") -> None:
    write_atomically(path, table.to_csv(index=False, lineterminator="\n").encode())


def remove_unfinished(folder: Path) -> None:
    """Clear away what killed writes left. No other run may be writing to the folder."""
    for path in folder.glob(".*.sith.tmp"):
        path.unlink(missing_ok=True)
