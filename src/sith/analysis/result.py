"""`sith.Result` and `sith.load`."""

from typing import Any

import pandas as pd

from sith.analysis.folder import conform, read_folder, write_folder
from sith.folders import Folder
from sith.tables import Tables
from sith.wording import bulleted, counted


class Result:
    """What `analyze`, `measure` and `load` return. docs/folder.md describes every column."""

    __module__ = "sith"

    def __init__(self, manifest: dict[str, Any], tables: Tables) -> None:
        self._manifest, self._tables = manifest, conform(tables)

    @property
    def findings(self) -> list[str]:
        """What the numbers show, and how far to trust them, in plain words."""
        return list(self._manifest["findings"])

    @property
    def warnings(self) -> list[str]:
        """What was skipped, cut, capped or undefined, and what may mislead."""
        return list(self._manifest["warnings"])

    @property
    def manifest(self) -> dict[str, Any]:
        """Settings, versions, fingerprints, counts and translation quality."""
        return self._manifest

    @property
    def measures(self) -> pd.DataFrame:
        """A row for each line, space, view, stack and layer."""
        return self._tables["measures"]

    @property
    def controls(self) -> pd.DataFrame:
        """The full space's measures again, with Y taken from another sentence."""
        return self._tables["controls"]

    @property
    def summary(self) -> pd.DataFrame:
        """Means over sentences, with 95% intervals and the control's mean."""
        return self._tables["summary"]

    @property
    def trends(self) -> pd.DataFrame:
        """The slope of each cumulative curve, its verdict, and the evidence for trusting it."""
        return self._tables["trends"]

    @property
    def rankings(self) -> pd.DataFrame:
        """The layers that change the hull most and least, and whether that is clear."""
        return self._tables["rankings"]

    @property
    def yardsticks(self) -> pd.DataFrame:
        """CKA and Block Influence between every two levels of a stack."""
        return self._tables["yardsticks"]

    @property
    def sentences(self) -> pd.DataFrame:
        """Each line's text, output and status."""
        return self._tables["sentences"]

    def save(self, out: Folder) -> None:
        """Write the tables and figures to a folder that is new, is empty, or holds this same run."""
        from sith.analysis.figures import save_figures  # Charts take a second to import.

        # The numbers go first, so that no trouble with a figure can lose them.
        folder = write_folder(out, self._manifest, self._tables)
        save_figures(folder / "figures", self._manifest, self._tables)

    def __repr__(self) -> str:
        model = self._manifest["settings"].get("model") or "given states"
        heading = f"SITH result for {model} on {counted(self._manifest['counts']['measured'], 'sentence')}"
        return bulleted(heading, self.findings, self.warnings)


def load(folder: Folder) -> Result:
    """Open a result folder. It needs neither the model nor torch."""
    return Result(*read_folder(folder))
