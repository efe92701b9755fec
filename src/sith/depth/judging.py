"""The quality of a cut model beside its parent's, on text that neither the search nor healing saw."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from sith.corpus.aligning import Line
from sith.models.passes import Request
from sith.models.probe import Probe
from sith.models.subject import Subject
from sith.quality import bleu_counts, bleu_of, bleu_tokenizer, chrf_counts, chrf_of, score_translations
from sith.statistics import SIGNIFICANCE, resampled_means
from sith.views import CAUSAL, TRANSLATOR

_TIMED_TEXTS, _TIMINGS = 200, 3


class _Measure(NamedTuple):
    of_sums: Callable[[np.ndarray], np.ndarray]
    sign: int  # +1 if more is better


_MEASURES = {
    "chrF": _Measure(chrf_of, 1),
    "BLEU": _Measure(bleu_of, 1),
    "perplexity": _Measure(lambda sums: np.exp(np.minimum(sums[..., 0] / sums[..., 1], 700)), -1),
    "similarity": _Measure(lambda sums: 1 - sums[..., 0] / sums[..., 1], 1),
}


def _with_interval(values: np.ndarray) -> dict[str, float | None]:
    """The sample's own value comes first, and then its resamples'."""
    figures = values[0], *np.quantile(values[1:], [SIGNIFICANCE / 2, 1 - SIGNIFICANCE / 2], method="nearest")
    return {
        name: float(figure) if np.isfinite(figure) else None
        for name, figure in zip(("value", "low", "high"), figures, strict=True)
    }


class Judge:
    """A translator without references is judged against its parent's translations."""

    def __init__(self, parent: Subject, requests: Mapping[Line, Request]) -> None:
        self._parent, self._requests = parent, list(requests.values())
        self.signatures: dict[str, str] = {}
        self.has_references = next(iter(requests)).reference is not None
        if parent.kind == TRANSLATOR:
            outputs = self._outputs(parent)
            self._references = [line.reference or own for line, own in zip(requests, outputs, strict=True)]
            self._tokenizer = bleu_tokenizer(self._references, outputs)
            scores = score_translations(outputs[:1], self._references[:1], self._tokenizer)
            self.signatures = {name: value for name, value in scores.items() if name.endswith("signature")}
            self._before = self._translation_counts(outputs)
        else:
            self._probe = Probe(parent, self._requests)
            self._before = self._counts(parent)

    def _outputs(self, subject: Subject) -> list[str]:
        return [subject.runner.codec.text(output.ids) for output in subject.translations(self._requests)]

    def _translation_counts(self, outputs: list[str]) -> dict[str, np.ndarray]:
        return {
            "chrF": chrf_counts(outputs, self._references),
            "BLEU": bleu_counts(outputs, self._references, self._tokenizer),
        }

    def _counts(self, subject: Subject) -> dict[str, np.ndarray]:
        if subject.kind == TRANSLATOR:
            return self._translation_counts(self._outputs(subject))
        return {"perplexity" if subject.kind == CAUSAL else "similarity": self._probe.sums(subject)}

    @np.errstate(invalid="ignore", divide="ignore")
    def compare(self, child: Subject) -> list[dict[str, Any]]:
        """For each measure, the one that a limit goes by first: before, after and the relative loss.

        Both models get the same resamples of the texts, so the loss's 95% interval is paired.
        """
        rows = []
        for name, after in self._counts(child).items():
            of_sums, sign = _MEASURES[name]
            old, new = (
                of_sums(np.vstack([counts.sum(axis=0), len(counts) * resampled_means(counts, seed=0)]))
                for counts in (self._before[name], after)
            )
            figures = {"before": old, "after": new, "loss": sign * (old - new) / old}
            rows.append(
                {"measure": name} | {when: _with_interval(values) for when, values in figures.items()}
            )
        return rows

    def seconds(self, child: Subject) -> dict[str, float]:
        """The best of a few turns each, so that a slow spell of the machine hits neither alone."""
        sample = self._requests[:_TIMED_TEXTS]
        turns = [
            [subject.seconds_at_work(sample) for subject in (self._parent, child)] for _ in range(_TIMINGS)
        ]
        before, after = np.min(turns, axis=0)
        return {"texts": len(sample), "before": float(before), "after": float(after)}
