"""Where a run's shards wait until it is whole, and the partial result that they make."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from sith.analysis.assembling import assemble, versions
from sith.analysis.ledger import Ledger
from sith.analysis.provenance import Provenance
from sith.analysis.settings import stored_settings
from sith.analysis.shard import Shard, decoded
from sith.errors import SithError
from sith.files import remove_unfinished, write_atomically
from sith.spool import Spool
from sith.tables import LazyTables
from sith.wording import PARTIAL, counted, listed

Span = tuple[int, int]  # a shard's first and last line

_NAME = re.compile(r"([0-9]+)-([0-9]+)\.npz")


class TemporaryShelf:
    def __init__(self) -> None:
        self._spool = Spool()
        self._places: dict[Span, int] = {}

    def put(self, span: Span, content: bytes) -> None:
        self._places[span] = len(self._spool)
        self._spool.extend([content])

    def spans(self) -> list[Span]:
        return sorted(self._places)

    def get(self, span: Span) -> Shard | None:
        return decoded(self._spool[self._places[span]]) if span in self._places else None


class FolderShelf:
    def __init__(self, result: Path) -> None:
        self._folder = result / "shards"

    def _path(self, span: Span) -> Path:
        return self._folder / f"{span[0]}-{span[1]}.npz"

    def put(self, span: Span, content: bytes) -> None:
        write_atomically(self._path(span), content)

    def get(self, span: Span) -> Shard | None:
        """None if it is missing or damaged."""
        try:
            return decoded(self._path(span).read_bytes())
        except OSError:
            return None

    def spans(self) -> list[Span]:
        names = (_NAME.fullmatch(path.name) for path in self._folder.glob("*.npz"))
        return sorted((int(name[1]), int(name[2])) for name in names if name)

    def clear(self, but: Collection[Span] = ()) -> None:
        remove_unfinished(self._folder)
        with suppress(OSError):  # Whatever else is in there is the user's, and stays.
            for span in set(self.spans()).difference(but):
                self._path(span).unlink()
            self._folder.rmdir()


def starting_manifest(manifest: Mapping[str, Any], provenance: Provenance, lines: int) -> dict[str, Any]:
    """With all that `partial_result` needs beside the shards."""
    known = {"cut_from": provenance.cut_from, "warnings": provenance.warnings, "counts": {"lines": lines}}
    return {"versions": versions(), **manifest, **known, "complete": False}


def with_upgrades(provenance: Provenance, stored: Mapping[str, Any]) -> Provenance:
    """Refusing would throw a long run away, and most upgrades change no value."""
    now = versions()
    before = [
        f"{name} {old}" for name, old in stored.get("versions", {}).items() if now.get(name, old) != old
    ]
    if not before or stored.get("complete"):
        return provenance
    warning = f"This run was begun with {listed(before)}, and carried on with other versions."
    return replace(provenance, warnings=[*provenance.warnings, warning])


def partial_result(folder: Path, stored: Mapping[str, Any]) -> tuple[dict[str, Any], LazyTables]:
    shelf = FolderShelf(folder)
    shards: Iterator[Shard] = filter(None, map(shelf.get, shelf.spans()))
    leading = []
    for shard in shards:
        leading.append(shard)
        if len(shard.sentences["lines"]):
            break
    else:
        raise SithError(
            f"The run in {folder} was cut off, and has no shard to open. Run the same command again."
        )
    settings = stored_settings(stored["settings"], folder)
    provenance = Provenance(
        stored["settings"], stored["fingerprints"], stored.get("cut_from"), stored["warnings"]
    )
    manifest, tables = assemble(Ledger(chain(leading, shards), settings.space), provenance, settings)
    done = manifest["counts"]["lines"]
    total = stored["counts"].get("lines", done)
    manifest["counts"] |= {"lines": total, "pending": total - done}
    state = ", and they may be unlike the rest" if done < total else ", but the tables are not saved"
    warning = f"{PARTIAL}: {done:,} of {counted(total, 'line')} are done{state}. The same command carries on."
    return manifest | {"complete": False, "warnings": [warning, *manifest["warnings"]]}, tables
