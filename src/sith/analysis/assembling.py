"""From a run's ledger to its manifest and tables."""

import platform
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from sith.analysis.cautions import cautions, undefined_values
from sith.analysis.findings import findings
from sith.analysis.folder import FORMAT, KIND, conform
from sith.analysis.ledger import Ledger
from sith.analysis.provenance import UNMEASURED, Provenance
from sith.analysis.sentence import token_cap
from sith.analysis.settings import Settings
from sith.analysis.verdicts import derived_tables
from sith.corpus.references import SHIFTS, check_references
from sith.geometry.lanes import PLANES
from sith.geometry.tsne import perplexity_for
from sith.statistics import MOST_TO_RESAMPLE, RESAMPLES
from sith.tables import LazyTables
from sith.views import levels_of, pairs_of

_PACKAGES = ("sith-hull", "torch", "transformers", "numpy", "numba", "openTSNE", "sacrebleu")
_MOST_REFERENCES_CHECKED = 500


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {package: version(package) for package in _PACKAGES}


def _quality(ledger: Ledger) -> dict[str, Any] | None:
    def parts() -> Iterator[tuple[list[str], list[str]]]:
        for entries in ledger.entries():
            scored = entries[~entries["status"].isin(UNMEASURED) & pd.notna(entries["reference"])]
            if len(scored):
                yield scored["output"].tolist(), scored["reference"].tolist()

    if not ledger.has_references:
        return None
    from sith.quality import score_in_parts  # Most runs need no sacreBLEU.

    return score_in_parts(parts())


def _reference_warnings(ledger: Ledger, provenance: Provenance) -> list[str]:
    """Judged on an even sample of the measured lines, each beside the references around it."""
    if not ledger.has_references:
        return []
    sample = ledger.lines[:: len(ledger.lines) // _MOST_REFERENCES_CHECKED + 1]
    nearby = np.unique(np.add.outer(sample, [0, *SHIFTS]))
    rows = pd.concat(ledger.entries(nearby)).dropna(subset="reference").set_index("line")
    outputs = rows.loc[rows.index.isin(sample), "output"]
    name = provenance.settings.get("reference") or "the references"
    return check_references(outputs.to_dict(), rows["reference"].to_dict(), name)


def _perplexities(ledger: Ledger, settings: Settings) -> list[float] | None:
    """The least and the greatest that t-SNE used."""
    if "tsne" not in settings.space:
        return None
    whole, stacks = settings.scope == "sentence", list(ledger.depths)
    groups = [levels_of(ledger.depths)] if whole else [[pair.x, pair.y] for pair in pairs_of(ledger.depths)]
    kinds = {tuple(stacks.index(level.stack) for level in group) for group in groups}
    counts = np.array(
        [ledger.sentences["points"] @ np.bincount(kind, minlength=len(stacks)) for kind in kinds]
    )
    return [perplexity_for(int(count)) for count in (counts.min(), counts.max())]


def assemble(ledger: Ledger, provenance: Provenance, settings: Settings) -> tuple[dict[str, Any], LazyTables]:
    tables = conform(ledger.tables() | derived_tables(ledger, settings), len(ledger.lines))
    statuses = {status: len(lines) for status, lines in ledger.by_status.items()}
    undefined = undefined_values(ledger, settings)
    manifest: dict[str, Any] = {
        "format": FORMAT,
        "kind": KIND,
        "complete": True,
        "versions": versions(),
        "fingerprints": provenance.fingerprints,
        "settings": provenance.settings | settings.as_json(),
        "method": {
            "planes": PLANES,
            "resamples": RESAMPLES if len(ledger.lines) <= MOST_TO_RESAMPLE else 0,
            "perplexity": _perplexities(ledger, settings),
            "token_cap": token_cap(ledger.depths, settings.max_points),
        },
        "depths": dict(ledger.depths),
        "counts": {
            "lines": sum(statuses.values()),
            "measured": len(ledger.lines),
            "distinct_texts": ledger.distinct_texts,
            **statuses,
            "capped": int(ledger.sentences["capped"].sum()),
            "undefined_values": int(undefined.sum()),
            **ledger.tokens,
        },
        "sample": ledger.lines[ledger.sentences["sampled"]].tolist(),
        "extremes": ledger.gallery.records.holders,
        "quality": _quality(ledger),
        "cut_from": provenance.cut_from,
    }
    manifest["findings"] = [finding.text for finding in findings(manifest, tables)]
    manifest["warnings"] = list(dict.fromkeys(cautions(ledger, provenance, settings, undefined)))
    manifest["warnings"] += _reference_warnings(ledger, provenance)
    return manifest, tables
