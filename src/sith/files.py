"""Writing files so that a reader, or a crash, never meets half of one."""

import errno
import filecmp
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from sith.errors import SithError

if TYPE_CHECKING:
    import pandas as pd


class Draft:
    """A file's new content, hidden beside it until it is put in place. Leaving the context discards it."""

    def __init__(self, path: Path) -> None:
        self.path, self._unfinished = path, path.with_name(f".{path.name}.{os.getpid()}.sith.tmp")

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._unfinished.unlink()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            remedy = (
                "Make room, and run the same command again"
                if error.errno in (errno.ENOSPC, errno.EDQUOT)
                else "Mend that, or save elsewhere"
            )
            raise SithError(f"Cannot write {self.path}: {error.strerror or error}. {remedy}.") from None

    @contextmanager
    def writing(self) -> Iterator[BinaryIO]:
        with self._explained():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self._unfinished.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())

    def changes_the_file(self) -> bool:
        filecmp.clear_cache()  # It goes by size and time, and drafts have one name.
        try:
            return not filecmp.cmp(self._unfinished, self.path, shallow=False)
        except OSError:
            return True

    def put_in_place(self) -> None:
        with self._explained():
            self._unfinished.replace(self.path)


def write_atomically(path: Path, content: bytes) -> None:
    with Draft(path) as draft:
        with draft.writing() as file:
            file.write(content)
        draft.put_in_place()


def as_csv(table: "pd.DataFrame") -> bytes:
    return table.to_csv(index=False, lineterminator="\n").encode()


def write_table(path: Path, table: "pd.DataFrame") -> None:
    write_atomically(path, as_csv(table))


def remove_unfinished(folder: Path) -> None:
    """Clear away what killed writes left. No other run may be writing to the folder."""
    for path in folder.glob(".*.sith.tmp"):
        path.unlink(missing_ok=True)
