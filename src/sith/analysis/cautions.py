"""Warnings: what was skipped, cut, capped or undefined, and what may mislead."""

from collections.abc import Iterator

import pandas as pd

from sith.analysis.ledger import Ledger
from sith.analysis.provenance import Provenance
from sith.analysis.sentence import token_cap
from sith.analysis.settings import Settings
from sith.tables import Tables
from sith.views import LABELS, levels_of, measures_in
from sith.wording import counted, named_lines

_MISLEADING_GROWTH = 2.0
_MISLEADING_SKEW = 3.0  # a mean, as a multiple of its median

_BY_STATUS = (
    (["blank"], "Skipped {count} where the text or its partner is blank ({lines})."),
    (["malformed"], "Skipped {count} that could not be read ({lines})."),
    (["not_finite"], "Skipped {count} whose states hold NaN or infinity ({lines})."),
    (["source_cut", "both_cut"], "Cut {count} to the model's greatest length ({lines})."),
    (["output_cut", "both_cut"], "The output of {count} reached its cap on length, and was cut ({lines})."),
)


def undefined_values(measures: pd.DataFrame) -> pd.Series:
    """How many each line has, for the lines that have any."""
    missing = pd.concat(
        rows.set_index("line")[list(measures_in(space))].isna().sum(axis=1)
        for space, rows in measures.groupby("space")
    )
    return missing[missing > 0].groupby("line").sum()


def _growth(ledger: Ledger) -> Iterator[str]:
    used = levels_of(ledger.depths)
    for stack, running in ledger.lengths.items():
        lengths = running.columns()["mean"][[level.number for level in used if level.stack == stack]]
        if lengths.max() > _MISLEADING_GROWTH * lengths[0] > 0:
            yield (
                f"The {stack}'s vectors grow {lengths.max() / lengths[0]:,.1f} times longer with depth, so "
                "without normalising, its curves mostly show that growth. Compare with a run that has "
                "neither --as-published nor --normalize none."
            )


def _outputs(sentences: pd.DataFrame, ledger: Ledger, provenance: Provenance) -> Iterator[str]:
    asked = provenance.settings
    if asked.get("force_output") and provenance.references:
        yield "BLEU and chrF score the forced outputs, and so say nothing about the model."
    writes = asked.get("generate") or (asked and len(ledger.depths) == 2)
    if writes and (blank := sentences["line"][sentences["output"].str.strip() == ""].tolist()):
        yield (
            f"The model wrote nothing but whitespace for {len(blank):,} of {counted(len(sentences), 'line')} "
            f"({named_lines(blank)}), so its decoder's measures there are not about any meaning. Check that "
            "the text suits the model."
        )


def _outliers(measures: pd.DataFrame) -> Iterator[str]:
    """t-SNE now and then flings the few points of a small problem far apart."""
    offsets = measures.groupby(["space", "view", "stack", "layer"])["cio"].agg(["mean", "median"])
    skewed = offsets[offsets["mean"] > _MISLEADING_SKEW * offsets["median"] + 1e-6]
    for space, rows in skewed.groupby("space"):
        yield (
            f"In the {LABELS[space]}, a few sentences dominate {counted(len(rows), 'mean')} of CIO (over "
            f"{_MISLEADING_SKEW:.0f} times the median). Look at the sentences' own values in the measures."
        )


def cautions(tables: Tables, ledger: Ledger, provenance: Provenance, settings: Settings) -> Iterator[str]:
    yield from provenance.warnings
    sentences = tables["sentences"]
    for statuses, template in _BY_STATUS:
        if lines := sentences["line"][sentences["status"].isin(statuses)].tolist():
            yield template.format(count=counted(len(lines), "line"), lines=named_lines(lines))
    yield from _outputs(sentences[sentences["line"].isin(ledger.keys)], ledger, provenance)
    if provenance.unknown_tokens:
        share = provenance.unknown_tokens / provenance.content_tokens
        yield (
            f"{share:.{1 if share >= 0.001 else 3}%} of the text's tokens ({provenance.unknown_tokens:,} of "
            f"{provenance.content_tokens:,}) are unknown to the tokeniser, so the model does not see what "
            "they say."
        )
    if repeats := len(ledger.keys) - ledger.distinct_texts:
        yield (
            f"{counted(repeats, 'line')} of {len(ledger.keys):,} only repeated another line's text. The "
            "means and their intervals count every line, but the verdicts count each text once."
        )
    if ledger.capped and (cap := token_cap(ledger.depths, settings.max_points)):
        yield (
            f"Capped {counted(len(ledger.capped), 'text')} at "
            f"{max(settings.max_points, cap * len(levels_of(ledger.depths))):,} points "
            f"({named_lines(sorted(ledger.capped))}): a seeded sample of {cap} tokens in each stack, the "
            "same at every level and in every space. --max-points 0 lifts the cap."
        )
    if len(undefined := undefined_values(tables["measures"])):
        yield (
            f"{counted(int(undefined.sum()), 'value')} could not be defined, since a hull has no points or "
            f"no size ({named_lines(undefined.index.tolist())}). They are NaN, and left out of the means."
        )
    yield from _outliers(tables["measures"])
    if settings.normalize == "none":
        yield from _growth(ledger)
