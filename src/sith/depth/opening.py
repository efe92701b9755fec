"""Loading a model, head and all, and turning samples of text into its requests."""

from collections.abc import Sequence
from dataclasses import replace

from sith.corpus.aligning import Corpus, Line
from sith.errors import SithError
from sith.models.loading import load_model, quietly
from sith.models.options import ModelOptions
from sith.models.passes import Request
from sith.models.preparing import Preparation
from sith.models.running import for_inference
from sith.models.subject import Subject
from sith.wording import counted, named_lines

_UNKNOWN_SHARE_TO_WARN = 0.01
_MOST_TOKENS = 2048  # of one text, whose logits must all fit in memory at once


class Opened:
    def __init__(self, options: ModelOptions, corpus: Corpus, lines: Sequence[Line]) -> None:
        """`lines` are a first sample, on which the model's options are checked."""
        with quietly():
            self.loaded, self._options = load_model(options, whole=True), options
        preparation = self._prepare(corpus, lines)[0]
        self.parent = Subject(preparation.runner, options.batch_size)
        self.settings, self.fingerprints = preparation.description(), preparation.fingerprints()
        self.warnings = corpus.warnings + preparation.warnings
        if corpus.skipped:
            self.warnings.append(
                f"Skipped {counted(len(corpus.skipped), 'blank or malformed line')} of {corpus.name}."
            )
        if len(self.parent.depths) == 2 and self.loaded.network.get_output_embeddings() is None:
            raise SithError(
                f"{self.loaded.name} has no head to choose tokens with. Load it with AutoModelForSeq2SeqLM."
            )
        if max(self.parent.depths.values()) == 1:
            raise SithError(
                f"{self.loaded.name} has only one layer in a stack, so none can go. Give a deeper --model."
            )

    def _prepare(self, corpus: Corpus, lines: Sequence[Line]) -> tuple[Preparation, dict[int, Request]]:
        led = [replace(line, forced_output=line.reference) for line in lines]
        with quietly(), for_inference(self.loaded.network):
            preparation = Preparation(
                self.loaded, led[0], self._options, answers_only=True, most_tokens=_MOST_TOKENS
            )
            requests, refusals = preparation.encode(led)
        corpus.check_refusals(refusals, len(lines), self.loaded.name)
        return preparation, requests

    def requests(self, corpus: Corpus, lines: Sequence[Line]) -> dict[Line, Request]:
        """Without the lines that give the model nothing to be judged on."""
        preparation, requests = self._prepare(corpus, lines)
        found = {line: requests.get(line.number) for line in lines}
        usable = {
            line: request
            for line, request in found.items()
            if request and any((request.forced or request.source).content)
        }
        if not usable:
            raise SithError(
                f"The sample of {corpus.name} holds nothing to judge the model on. A chat needs an "
                "assistant's turn."
            )
        ids = [index for request in usable.values() for index in request.source.ids]
        notes = {
            "were left out, as unreadable or as chats without an answer": [
                line for line in lines if line not in usable
            ],
            f"were cut, at the model's positions or at {_MOST_TOKENS:,} tokens": [
                line for line, request in usable.items() if request.source.cut
            ],
        }
        news = [
            f"Some lines of {corpus.name} {note} ({named_lines(sorted(line.number for line in lines))})."
            for note, lines in notes.items()
            if lines
        ]
        if sum(index == preparation.codec.unknown for index in ids) > _UNKNOWN_SHARE_TO_WARN * len(ids):
            news.append(f"Over 1% of the tokens of {corpus.name} are unknown to the model.")
        self.warnings = list(dict.fromkeys(self.warnings + news))
        return usable
