"""BLEU and chrF of translations."""

import re
from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics import BLEU, CHRF

_HAN = re.compile("[\u3400-\u9fff]")
# Kana, Thai, Lao, Tibetan, Burmese and Khmer: no spaces between words, and no word splitter in sacreBLEU
# without further installs.
_OTHER_UNSPACED = re.compile("[\u3040-\u30ff\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff]")


def _bleu_tokenizer(references: Sequence[str]) -> str:
    text = "".join(references)
    letters = max(sum(map(str.isalpha, text)), 1)
    if len(_OTHER_UNSPACED.findall(text)) > 0.1 * letters:
        return "char"
    return "zh" if len(_HAN.findall(text)) > 0.2 * letters else "13a"


def score_translations(outputs: Sequence[str], references: Sequence[str]) -> dict[str, Any]:
    """Corpus scores from 0 to 100 with sacreBLEU's signatures, for one reference to each output."""
    tokenizer = _bleu_tokenizer(references)
    # `force` stops sacreBLEU from logging a complaint about tokenised text, which many corpora are.
    metrics = {"bleu": BLEU(tokenize=tokenizer, force=True), "chrf": CHRF()}
    scores: dict[str, Any] = {"sentences": len(outputs), "bleu_tokenizer": tokenizer}
    for name, metric in metrics.items():
        scores[name] = metric.corpus_score(list(outputs), [list(references)]).score
        scores[f"{name}_signature"] = str(metric.get_signature())
    return scores
