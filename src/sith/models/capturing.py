"""From lines of text to their States."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from sith.corpus.aligning import Corpus, Line
from sith.errors import SithError
from sith.models.batching import batches, token_budget
from sith.models.loading import load_model, quietly
from sith.models.options import ModelOptions
from sith.models.passes import Request, Response
from sith.models.preparing import Preparation
from sith.models.running import for_inference
from sith.states import States


@dataclass(frozen=True)
class Captured:
    states: States
    source_cut: bool
    output_cut: bool
    content_tokens: int  # of the given text, the forced output included
    unknown_tokens: int


class Capturer(Preparation):
    def _captured(self, line: Line, request: Request, response: Response) -> Captured:
        fields: dict[str, Any] = {}
        for name, (tokens, levels) in response.stacks.items():
            labels = self.codec.labels(tokens.ids, source=name == "encoder")
            fields |= {name: levels, f"{name}_tokens": labels, f"{name}_content": tokens.content}
        output = line.forced_output or (self.codec.text(response.output.ids) if response.output else "")
        given = request.source + request.forced if request.forced else request.source
        content = [index for index, is_content in zip(given.ids, given.content, strict=True) if is_content]
        return Captured(
            States(**fields, text=str(line.text), output=output, line=line.number),
            source_cut=request.source.cut,
            output_cut=response.output is not None and response.output.cut,
            content_tokens=len(content),
            unknown_tokens=sum(index == self.codec.unknown for index in content),
        )

    def capture(self, lines: Sequence[Line]) -> Iterator[dict[int, Captured]]:
        """By line number, a batch at a time, longest texts first."""
        requests = [self.requests[line.number] for line in lines]
        deepest = max(self.stacks.values(), key=lambda stack: stack.depth)
        budget = token_budget(deepest.depth + 1, deepest.width)
        lengths = [self.runner.expected_tokens(request) for request in requests]
        for batch in batches(lengths, budget, self.options.batch_size, self.runner.needs_equal_lengths):
            try:
                responses = self.runner([requests[index] for index in batch])
            except torch.OutOfMemoryError:
                raise SithError(
                    f"{self.loaded.network.device} ran out of memory on a batch of {len(batch)}, from line "
                    f"{lines[batch[0]].number}. Give a smaller --batch-size, or --dtype bfloat16."
                ) from None
            yield {
                lines[index].number: self._captured(lines[index], requests[index], response)
                for index, response in zip(batch, responses, strict=True)
            }


@contextmanager
def open_capturer(corpus: Corpus, options: ModelOptions) -> Iterator[Capturer]:
    """On the way out, a model that the user passed in is as it was before."""
    with quietly():
        loaded = load_model(options)
    with for_inference(loaded.network):
        with quietly():
            capturer = Capturer(loaded, corpus, options)
        yield capturer
