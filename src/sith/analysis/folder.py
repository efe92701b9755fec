"""The result folder: what it holds, and when SITH may write there."""

import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from sith.errors import SithError, first_line
from sith.files import write_atomically
from sith.tables import Tables
from sith.wording import listed

FORMAT = 1
KIND = "sith analysis"
MANIFEST = "manifest.json"

_MEASURES = "line:i space:s view:s stack:s layer:i cio scdr scpr scar novelty x_points:i y_points:i"
# Each file's columns, which are floats unless marked as integers, strings or booleans.
_FILES = {
    "measures.parquet": _MEASURES,
    "controls.parquet": _MEASURES,
    "reruns.parquet": _MEASURES,
    "partners.parquet": "line:i stack:s partner:i",
    "sentences.parquet": "line:i text:s output:s status:s",
    "points.parquet": "line:i space:s projection:s stack:s level:i position:i token:s x y",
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

Folder = str | os.PathLike[str]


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


def _as_path(folder: Folder) -> Path:
    if not isinstance(folder, str | os.PathLike) or not os.fspath(folder):
        raise SithError(f"{folder!r} is not the path of a folder. Give one, such as runs/first.")
    return Path(folder).expanduser()


def _manifest_in(folder: Path) -> dict[str, Any] | None:
    """None unless SITH wrote it."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    if (
        not isinstance(manifest, dict)
        or manifest.get("kind") != KIND
        or type(manifest.get("format")) is not int
    ):
        return None
    if manifest["format"] > FORMAT:
        raise SithError(
            f"{folder} is in format {manifest['format']}, and this SITH knows only up to {FORMAT}. Upgrade "
            "sith-hull."
        )
    return (
        manifest
        if all(isinstance(manifest.get(name), kind) for name, kind in _MANIFEST_FIELDS.items())
        else None
    )


def _differences(
    stored: Mapping[str, Any], settings: Mapping[str, Any], fingerprints: Mapping[str, Any]
) -> list[str]:
    changed = [
        f"other {name.replace('force_output', 'forced output')}"
        for name, value in fingerprints.items()
        if stored["fingerprints"].get(name) != value
    ]
    for name, value in settings.items():
        if name not in _NOT_IDENTITY and (before := stored["settings"].get(name)) != value:
            changed.append(f"{name} {before!r} instead of {value!r}")
    return changed


def _check_writable(path: Path) -> None:
    nearest = next(place for place in (path, *path.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise SithError(f"Cannot save to {path}: {nearest} is not a folder. Give a new or an empty folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise SithError(f"Cannot save to {path}: you may not write in {nearest}. Give another folder.")


def check_destination(folder: Folder, settings: Mapping[str, Any], fingerprints: Mapping[str, Any]) -> None:
    """Refuse a folder that holds anything but this same run, as far as the run is known yet."""
    path = _as_path(folder)
    try:
        _check_writable(path)
        # Hidden files are the system's, or what an interrupted write left, and are never touched.
        names = (
            sorted(entry.name for entry in path.iterdir() if not entry.name.startswith("."))
            if path.exists()
            else []
        )
    except (OSError, ValueError) as error:
        raise SithError(f"Cannot save to {path}: {first_line(error)}. Give another folder.") from None
    if not names:
        return
    stored = _manifest_in(path)
    if stored is None:
        raise SithError(
            f"{path} holds files that are not a SITH result ({listed(names, 3)}). Give a new or an empty "
            "folder."
        )
    if changed := _differences(stored, settings, fingerprints):
        raise SithError(
            f"{path} holds a different run, with {listed(changed, 4)}. Give another folder, or delete that "
            "one first."
        )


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
    def write_manifest(complete: bool) -> None:
        text = json.dumps({**manifest, "complete": complete}, indent=2, ensure_ascii=False, allow_nan=False)
        write_atomically(path / MANIFEST, text.encode(errors="backslashreplace") + b"\n")

    check_destination(folder, manifest["settings"], manifest["fingerprints"])
    path = _as_path(folder)
    contents = {name: _encoded(tables[Path(name).stem], name) for name in _FILES}
    changed = {name: content for name, content in contents.items() if not _holds(path / name, content)}
    if changed:  # So that a write that is cut off can be repeated, and never passes for a whole result.
        write_manifest(complete=False)
    for name, content in changed.items():
        write_atomically(path / name, content)
    write_manifest(complete=True)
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
    path = _as_path(folder)
    manifest = _manifest_in(path)
    if manifest is None:
        cause = (
            f"its {MANIFEST} is damaged or not SITH's"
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
