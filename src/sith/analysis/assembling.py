"""Putting a finished run together as a Result."""

import platform
from collections import Counter
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from sith.analysis.cautions import cautions, undefined_values
from sith.analysis.findings import findings
from sith.analysis.folder import FORMAT, KIND
from sith.analysis.ledger import Ledger
from sith.analysis.measurer import Outcome
from sith.analysis.provenance import Provenance
from sith.analysis.result import Result
from sith.analysis.sentence import token_cap
from sith.analysis.settings import Settings
from sith.analysis.verdicts import derived_tables
from sith.geometry.lanes import PLANES
from sith.geometry.tsne import perplexity_for
from sith.statistics import RESAMPLES
from sith.views import levels_of, pairs_of

_STATUSES = ("ok", "blank", "malformed", "not_finite", "source_cut", "output_cut", "both_cut")
_PACKAGES = ("sith-hull", "torch", "transformers", "numpy", "numba", "openTSNE", "sacrebleu")


def _sentences(provenance: Provenance, broken: list[int]) -> pd.DataFrame:
    rows = [(line, *entry) for line, entry in sorted(provenance.entries.items())]
    table = pd.DataFrame(rows, columns=["line", "text", "output", "status"])
    table.loc[table["line"].isin(broken), "status"] = "not_finite"
    return table


def _quality(provenance: Provenance, ledger: Ledger) -> dict[str, Any] | None:
    lines = sorted(provenance.references.keys() & ledger.points.keys())
    if not lines:
        return None
    from sith.quality import score_translations  # Most runs need no sacreBLEU.

    return score_translations(
        [provenance.entries[line].output for line in lines], [provenance.references[line] for line in lines]
    )


def _perplexities(ledger: Ledger, settings: Settings) -> list[float] | None:
    """The least and the greatest that t-SNE used."""
    if "tsne" not in settings.space:
        return None
    whole = settings.scope == "sentence"
    groups = [levels_of(ledger.depths)] if whole else [[pair.x, pair.y] for pair in pairs_of(ledger.depths)]
    kinds = {tuple(level.stack for level in group) for group in groups}
    counts = np.array(
        [sum(points[stack] for stack in stacks) for points in ledger.points.values() for stacks in kinds]
    )
    return [perplexity_for(int(count)) for count in (counts.min(), counts.max())]


def assemble(outcome: Outcome, provenance: Provenance, settings: Settings) -> Result:
    ledger = outcome.ledger
    tables = ledger.tables(settings.space) | derived_tables(ledger, settings)
    tables["sentences"] = _sentences(provenance, outcome.broken)
    statuses = Counter(tables["sentences"]["status"])
    manifest: dict[str, Any] = {
        "format": FORMAT,
        "kind": KIND,
        "complete": True,
        "versions": {"python": platform.python_version()}
        | {package: version(package) for package in _PACKAGES},
        "fingerprints": provenance.fingerprints,
        "settings": provenance.settings | settings.as_json(),
        "method": {
            "planes": PLANES,
            "resamples": RESAMPLES,
            "perplexity": _perplexities(ledger, settings),
            "token_cap": token_cap(ledger.depths, settings.max_points),
        },
        "depths": dict(ledger.depths),
        "counts": {
            "lines": len(provenance.entries),
            "measured": len(ledger.points),
            "distinct_texts": ledger.distinct_texts,
            **{status: statuses[status] for status in _STATUSES},
            "capped": len(ledger.capped),
            "undefined_values": int(undefined_values(tables["measures"]).sum()),
            "content_tokens": provenance.content_tokens,
            "unknown_tokens": provenance.unknown_tokens,
        },
        "sample": outcome.sample,
        "extremes": ledger.gallery.extremes,
        "quality": _quality(provenance, ledger),
        "cut_from": provenance.cut_from,
    }
    manifest["findings"] = [finding.text for finding in findings(manifest, tables)]
    manifest["warnings"] = list(cautions(tables, ledger, provenance, settings))
    return Result(manifest, tables)
