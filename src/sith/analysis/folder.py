"""The result folder: what it holds, and how that is written and read."""

import io
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from sith.errors import SithError, first_line
from sith.files import write_atomically
from sith.folders import MANIFEST, Folder, FolderKind, as_path, write_manifest
from sith.tables import Tables

FORMAT = 1
KIND = "sith analysis"

_MEASURES = "line:i space:s view:s stack:s layer:i cio scdr scpr scar novelty x_points:i y_points:i"
# Each file's columns, which are floats unless marked as integers, strings or booleans.
_FILES = {
    "measures.parquet": _MEASURES,
    "controls.parquet": _MEASURES,
    "reruns.parquet": _MEASURES,
    "partners.parquet": "line:i stack:s partner:i",
    "sentences.parquet": "line:i text:s output:s status:s",
    "points.parquet": "line:i space:s projection:s stack:s level:i position:i token:s x y",
    "token_novelty.parquet": "line:i view:s stack:s layer:i position:i novelty",
    "summary.csv": "space:s view:s stack:s layer:i measure:s mean low high n:i control",
    "trends.csv": (
        "space:s stack:s measure:s slope low high n:i p monotonic:b verdict:s spaces:s control:s stability"
    ),
    "steps.csv": "space:s stack:s layer:i measure:s mean low high n:i",
    "rankings.csv": "space:s stack:s measure:s changes:s layer:i mean runner_up:i p clear:b",
    "control_checks.csv": "view:s stack:s layer:i measure:s difference n:i p verdict:s",
    "stability.csv": "view:s stack:s measure:s n:i correlation slope rerun_slope",
    "yardsticks.csv": "stack:s x_level:i y_level:i measure:s mean low high n:i",
}
_TYPES = {"i": "int64", "s": "str", "b": "bool", "": "float64"}
_MANIFEST_FIELDS = {
    "settings": dict,
    "fingerprints": dict,
    "depths": dict,
    "counts": dict,
    "findings": list,
    "warnings": list,
}
# Names, where a fingerprint says what is behind them, and options that only change how the work is done.
_NOT_IDENTITY = {
    "model",
    "tokenizer",
    "text",
    "reference",
    "force_output",
    "batch_size",
    "device",
    "trust_remote_code",
}

ANALYSIS = FolderKind(KIND, FORMAT, "a SITH result", _MANIFEST_FIELDS, _NOT_IDENTITY)


def _column_types(name: str) -> dict[str, str]:
    return {
        column: _TYPES[mark] for column, _, mark in (entry.partition(":") for entry in _FILES[name].split())
    }


def _typed(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Columns that a later version or the user added are kept, after ours."""
    types = _column_types(name)
    return table[list(dict.fromkeys([*types, *table.columns]))].astype(types)


def conform(tables: Tables) -> dict[str, pd.DataFrame]:
    """The tables with the columns and types of their files, so that saving and loading changes nothing."""
    return {Path(name).stem: _typed(tables[Path(name).stem], name) for name in _FILES}


def _encoded(table: pd.DataFrame, name: str) -> bytes:
    return (
        table.to_csv(index=False, lineterminator="\n").encode()
        if name.endswith(".csv")
        else table.to_parquet(index=False)
    )


def _holds(path: Path, content: bytes) -> bool:
    try:
        return path.read_bytes() == content
    except OSError:
        return False


def write_folder(folder: Folder, manifest: Mapping[str, Any], tables: Tables) -> Path:
    ANALYSIS.check_destination(folder, manifest["settings"], manifest["fingerprints"])
    path = as_path(folder)
    contents = {name: _encoded(tables[Path(name).stem], name) for name in _FILES}
    changed = {name: content for name, content in contents.items() if not _holds(path / name, content)}
    if changed:  # So that a write that is cut off can be repeated, and never passes for a whole result.
        write_manifest(path, {**manifest, "complete": False})
    for name, content in changed.items():
        write_atomically(path / name, content)
    write_manifest(path, {**manifest, "complete": True})
    return path


def _read_table(path: Path) -> pd.DataFrame:
    types = _column_types(path.name)
    try:
        if path.suffix == ".parquet":
            table = pd.read_parquet(path)
        else:
            content = path.read_bytes()
            if not content.endswith((b"\n", b"\r")):
                raise ValueError("it ends in the middle of a row")
            table = pd.read_csv(io.BytesIO(content), engine="pyarrow")  # It reads every digit back.
        if missing := [column for column in types if column not in table]:
            raise ValueError(f"it lacks the column {missing[0]}")
        return _typed(table, path.name)
    except (OSError, ValueError, TypeError, OverflowError, NotImplementedError) as error:
        reason = "it is missing" if isinstance(error, FileNotFoundError) else first_line(error)
        raise SithError(
            f"Cannot read {path} ({reason}). Restore it from a copy, or run the analysis again."
        ) from None


def read_folder(folder: Folder) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    path = as_path(folder)
    manifest = ANALYSIS.manifest_in(path)
    if manifest is None:
        cause = (
            f"its {MANIFEST} is damaged or not that of an analysis"
            if os.path.lexists(path / MANIFEST)
            else f"it holds no {MANIFEST}"
        )
        raise SithError(
            f"{path} is not a SITH result: {cause if os.path.lexists(path) else 'there is no such folder'}. "
            "Give a folder that `sith analyze --out` wrote."
        )
    if manifest.get("complete") is not True:
        raise SithError(
            f"The run in {path} was cut off while it was being saved. Run the same command again."
        )
    return manifest, {Path(name).stem: _read_table(path / name) for name in _FILES}
