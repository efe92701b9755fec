"""`sith.Result` and `sith.load`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from sith.analysis.folder import conform, read_folder, write_folder
from sith.folders import Folder
from sith.rendering.page import Charts, Page, Shown
from sith.tables import Tables
from sith.wording import bulleted, counted


class Result(Shown):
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
        """CKA, Block Influence and full-space CIO between every two levels of a stack."""
        return self._tables["yardsticks"]

    @property
    def sentences(self) -> pd.DataFrame:
        """Each line's text, output and status."""
        return self._tables["sentences"]

    @property
    def charts(self) -> Mapping[str, Any]:
        """Each chart of the report and of `figures/` by its name, as an Altair object."""
        from sith.analysis.figures import charts  # Charts take a second to import.

        return Charts(charts(self._manifest, self._tables).drawers | self._page().charts.drawers)

    def _page(self) -> Page:
        from sith.analysis.page import analysis_page

        return analysis_page(self._manifest, self._tables)

    def save(self, out: Folder) -> None:
        """Write the tables, figures and report to a folder that is new, is empty, or holds this same run."""
        from sith.analysis.figures import charts
        from sith.rendering.export import save_report

        # The numbers go first, so that no trouble with a figure can lose them.
        folder = write_folder(out, self._manifest, self._tables)
        save_report(folder, self._page(), charts(self._manifest, self._tables))

    def __repr__(self) -> str:
        model = self._manifest["settings"].get("model") or "given states"
        heading = f"SITH result for {model} on {counted(self._manifest['counts']['measured'], 'sentence')}"
        return bulleted(heading, self.findings, self.warnings)


def load(folder: Folder) -> Result:
    """Open a result folder. It needs neither the model nor torch."""
    return Result(*read_folder(folder))
