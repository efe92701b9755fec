"""Warnings: what was skipped, truncated, capped or undefined, and what may mislead."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from sith.analysis.ledger import Ledger
from sith.analysis.provenance import Provenance
from sith.analysis.sentence import token_cap
from sith.analysis.settings import Settings
from sith.views import LABELS, VIEWS, levels_of, measures_in
from sith.wording import counted, named_lines

_MISLEADING_GROWTH = 2.0
_MISLEADING_SKEW = 3.0  # a mean, as a multiple of its median

_BY_STATUS = (
    (["blank"], "Skipped {count} where the text or its partner is blank ({lines})."),
    (["malformed"], "Skipped {count} that could not be read ({lines})."),
    (["not_finite"], "Skipped {count} whose states hold NaN or infinity ({lines})."),
    (["too_large"], "Skipped {count} too large for memory, or for t-SNE ({lines})."),
    (["source_cut", "both_cut"], "Truncated {count} to the model's greatest length ({lines})."),
    (
        ["output_cut", "both_cut"],
        "The output of {count} reached its cap on length, and was truncated ({lines}).",
    ),
)


def undefined_values(ledger: Ledger, settings: Settings) -> np.ndarray:
    """How many each measured line has."""
    counts = np.zeros(len(ledger.lines), np.int64)
    for space in settings.space:
        curves = ledger.curves(space)
        for name in product(VIEWS, ledger.depths, measures_in(space)):
            counts += np.isnan(curves.of(*name)).sum(axis=1)
    return counts


def _growth(ledger: Ledger) -> Iterator[str]:
    used = levels_of(ledger.depths)
    for stack in ledger.depths:
        numbers = [level.number for level in used if level.stack == stack]
        lengths = ledger.means[f"lengths {stack}"].columns()["mean"][numbers]
        if lengths.max() > _MISLEADING_GROWTH * lengths[0] > 0:
            yield (
                f"The {stack}'s vectors grow {lengths.max() / lengths[0]:,.1f} times longer with depth, so "
                "without normalising, its curves mostly show that growth. Compare with a run that has "
                "neither --as-published nor --normalize none."
            )


def _outputs(ledger: Ledger, provenance: Provenance) -> Iterator[str]:
    asked = provenance.settings
    if asked.get("force_output") and ledger.has_references:
        yield "BLEU and chrF score the forced outputs, and so say nothing about the model."
    writes = asked.get("generate") or (asked and len(ledger.depths) == 2)
    if writes and (blank := ledger.silent):
        yield (
            f"The model wrote nothing but whitespace for {len(blank):,} of "
            f"{counted(len(ledger.lines), 'line')} ({named_lines(blank)}), so its decoder's measures there "
            "are not about any meaning. Check that the text suits the model."
        )


def _outliers(ledger: Ledger, settings: Settings) -> Iterator[str]:
    """t-SNE now and then flings the few points of a small problem far apart."""
    for space in sorted(settings.space):
        curves = ledger.curves(space)
        tables = (pd.DataFrame(curves.of(*name, "cio")) for name in product(VIEWS, ledger.depths))
        if skewed := sum(int((cio.mean() > _MISLEADING_SKEW * cio.median() + 1e-6).sum()) for cio in tables):
            yield (
                f"In the {LABELS[space]}, a few sentences dominate {counted(skewed, 'mean')} of CIO (over "
                f"{_MISLEADING_SKEW:.0f} times the median). Look at the sentences' own values in the "
                "measures."
            )


def cautions(
    ledger: Ledger, provenance: Provenance, settings: Settings, undefined: np.ndarray
) -> Iterator[str]:
    yield from provenance.warnings
    for statuses, template in _BY_STATUS:
        if lines := sorted(line for status in statuses for line in ledger.by_status[status]):
            yield template.format(count=counted(len(lines), "line"), lines=named_lines(lines))
    yield from _outputs(ledger, provenance)
    if unknown := ledger.tokens["unknown_tokens"]:
        share = unknown / ledger.tokens["content_tokens"]
        yield (
            f"{share:.{1 if share >= 0.001 else 3}%} of the text's tokens ({unknown:,} of "
            f"{ledger.tokens['content_tokens']:,}) are unknown to the tokenizer, so the model does not see "
            "what they say. Use the script of its training text, and lower case if that had no capitals."
        )
    if repeats := len(ledger.lines) - ledger.distinct_texts:
        yield (
            f"{counted(repeats, 'line')} of {len(ledger.lines):,} only repeated another line's text. The "
            "means and their intervals count every line, but the verdicts count each text once."
        )
    capped = ledger.lines[ledger.sentences["capped"]].tolist()
    if capped and (cap := token_cap(ledger.depths, settings.max_points)):
        yield (
            f"Capped {counted(len(capped), 'text')} at "
            f"{max(settings.max_points, cap * len(levels_of(ledger.depths))):,} points "
            f"({named_lines(capped)}): a seeded sample of {cap} tokens in each stack, the "
            "same at every level and in every space. --max-points 0 lifts the cap."
        )
    if undefined.any():
        yield (
            f"{counted(int(undefined.sum()), 'value')} could not be defined, since a hull has no points or "
            f"no size ({named_lines(ledger.lines[undefined > 0].tolist())}). They are NaN, and left out of "
            "the means."
        )
    yield from _outliers(ledger, settings)
    if settings.normalize == "none":
        yield from _growth(ledger)
