"""From lines of text to their States."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from sith.corpus.aligning import Corpus, Line
from sith.corpus.chats import Chat
from sith.errors import SithError, first_line, too_many
from sith.execution import in_parallel
from sith.models.batching import batches, token_budget
from sith.models.chats import check_template, encode_chat
from sith.models.loading import Loaded, load_model, quietly
from sith.models.options import ModelOptions
from sith.models.passes import Request, Response, Runner
from sith.models.running import for_inference
from sith.models.stacks import Stack, find_stacks
from sith.models.tasks import choose_task
from sith.models.tokenizing import Codec, Tokens
from sith.states import States
from sith.wording import named_lines


@dataclass(frozen=True)
class Captured:
    states: States
    source_cut: bool
    output_cut: bool
    content_tokens: int  # of the given text, the forced output included
    unknown_tokens: int


def _weights_fingerprint(network: Any) -> str:
    def digest(weight: torch.Tensor) -> bytes:
        return hashlib.sha256(
            weight.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data
        ).digest()

    return hashlib.sha256(b"".join(in_parallel(digest, network.parameters()))).hexdigest()


def _check_mode(loaded: Loaded, stacks: dict[str, Stack], corpus: Corpus, generate: int | None) -> None:
    name, line = loaded.name, corpus.lines[0]
    forced = line.forced_output is not None
    if len(stacks) == 2 and generate:
        raise SithError(
            f"{name} is an encoder-decoder model, which always writes an output. Leave out --generate."
        )
    if "decoder" not in stacks and (generate or forced or line.reference is not None):
        option = "--generate" if generate else "--force-output" if forced else "--reference"
        raise SithError(f"{name} is an encoder, which writes no output. Leave out {option}.")
    if len(stacks) == 1 and line.reference is not None and not (generate or forced):
        raise SithError(
            f"{name} only reads the text, so there is no output to score. Add --generate N, or leave out "
            "--reference."
        )
    if (generate or (len(stacks) == 2 and not forced)) and loaded.network.get_output_embeddings() is None:
        wanted = "AutoModelForCausalLM" if generate else "AutoModelForSeq2SeqLM"
        raise SithError(f"{name} has no head to choose tokens with. Load it with {wanted}.")
    if generate and generate >= stacks["decoder"].positions:
        raise SithError(
            f"--generate {generate} does not fit in the {stacks['decoder'].positions} positions of {name}. "
            "Ask for fewer."
        )


class Capturer:
    """A model, set up for a corpus and checked against all of its text."""

    def __init__(self, loaded: Loaded, corpus: Corpus, options: ModelOptions) -> None:
        self._loaded, self._options = loaded, options
        self._stacks = find_stacks(loaded)
        _check_mode(loaded, self._stacks, corpus, options.generate)
        self.task = choose_task(loaded, options.prefix, options.source_lang, options.target_lang)
        self._codec = Codec(loaded.tokenizer, self.task)
        self._runner = Runner(loaded.network, self._stacks, self._codec, self.task.start, options.generate)
        self.warnings = list(self.task.warnings)
        # Embeddings are often padded to a round size, but not by this much.
        if options.tokenizer is not None and len(loaded.tokenizer) < 0.9 * self._runner.vocabulary:
            self.warnings.append(
                f"The tokeniser has {len(loaded.tokenizer):,} tokens and the model "
                f"{self._runner.vocabulary:,}. If it is another model's, the results mean nothing: check "
                "--tokenizer."
            )
        self.malformed: list[Line] = []  # chats that the template refuses, and texts without a token
        self._requests = self._encode(corpus)

    def _sources(self, lines: list[Line], name: str) -> dict[int, Tokens]:
        continued = len(self._stacks) == 1 and bool(self._options.generate or lines[0].forced_output)
        positions = next(iter(self._stacks.values())).positions - (self._options.generate or continued)
        plain = [line for line in lines if not isinstance(line.text, Chat)]
        encoded = (
            self._codec.sources([line.text for line in plain], positions, closed=not continued)
            if plain
            else []
        )
        sources = {line.number: source for line, source in zip(plain, encoded, strict=True) if len(source)}
        reason = "they hold no token"
        if len(plain) < len(lines):
            check_template(self._loaded.tokenizer, self._loaded.name)
            if self.task.prefix:
                raise SithError("--prefix cannot go before a chat. Put it in a system message.")
        for line in lines:
            if isinstance(line.text, Chat):
                try:
                    sources[line.number] = encode_chat(self._codec, line.text, positions, continued)
                except Exception as error:  # A template is a program, and may fail in any way.
                    reason = f"its chat template says: {first_line(error)}"
        self.malformed = [line for line in lines if line.number not in sources]
        if too_many(len(self.malformed), len(lines)):
            numbers = named_lines([line.number for line in self.malformed])
            raise SithError(
                f"{self._loaded.name} cannot read {numbers} of {name} ({reason}). Mend or remove them."
            )
        return sources

    def _encode(self, corpus: Corpus) -> dict[int, Request]:
        sources = self._sources(corpus.lines, corpus.name)
        vocabulary = self._runner.vocabulary
        forced: dict[int, Tokens] = {}
        if corpus.lines[0].forced_output is not None:
            # A causal model's output goes on from its text, and so begins a new word.
            texts = [
                " " * (len(self._stacks) == 1 and not isinstance(line.text, Chat))
                + (line.forced_output or "")
                for line in corpus.lines
            ]
            forced = dict(
                zip((line.number for line in corpus.lines), self._codec.targets(texts), strict=True)
            )
        joint = not getattr(self._loaded.tokenizer, "separate_vocabs", False)
        for number, tokens in [*sources.items(), *(forced.items() if joint else [])]:
            if max(tokens.ids, default=0) >= vocabulary:
                raise SithError(
                    f"The tokeniser gives id {max(tokens.ids)} for line {number}, but {self._loaded.name} "
                    f"has only {vocabulary} tokens. Give the model's own tokeniser with --tokenizer."
                )
        return {number: Request(source, forced.get(number)) for number, source in sources.items()}

    def description(self) -> dict[str, Any]:
        """The settings as they were resolved."""
        network = self._loaded.network
        return {
            "model": self._loaded.name,
            "family": network.config.model_type,
            "tokenizer": self._loaded.tokenizer.name_or_path or type(self._loaded.tokenizer).__name__,
            "prefix": self.task.prefix,
            "source_lang": self.task.source_lang,
            "target_lang": self.task.target_lang,
            "device": str(network.device),
            "dtype": str(network.dtype).removeprefix("torch."),
        }

    def fingerprints(self) -> dict[str, str]:
        return {"weights": _weights_fingerprint(self._loaded.network), "tokenizer": self._codec.fingerprint()}

    def _captured(self, line: Line, request: Request, response: Response) -> Captured:
        fields: dict[str, Any] = {}
        for name, (tokens, levels) in response.stacks.items():
            labels = self._codec.labels(tokens.ids, source=name == "encoder")
            fields |= {name: levels, f"{name}_tokens": labels, f"{name}_content": tokens.content}
        output = line.forced_output or (self._codec.text(response.output.ids) if response.output else "")
        given = request.source + request.forced if request.forced else request.source
        content = [index for index, is_content in zip(given.ids, given.content, strict=True) if is_content]
        return Captured(
            States(**fields, text=str(line.text), output=output, line=line.number),
            source_cut=request.source.cut,
            output_cut=response.output is not None and response.output.cut,
            content_tokens=len(content),
            unknown_tokens=sum(index == self._codec.unknown for index in content),
        )

    def capture(self, lines: Sequence[Line]) -> Iterator[dict[int, Captured]]:
        """By line number, a batch at a time, longest texts first."""
        requests = [self._requests[line.number] for line in lines]
        deepest = max(self._stacks.values(), key=lambda stack: stack.depth)
        budget = token_budget(deepest.depth + 1, deepest.width)
        lengths = [self._runner.expected_tokens(request) for request in requests]
        for batch in batches(lengths, budget, self._options.batch_size, self._runner.needs_equal_lengths):
            try:
                responses = self._runner([requests[index] for index in batch])
            except torch.OutOfMemoryError:
                raise SithError(
                    f"{self._loaded.network.device} ran out of memory on a batch of {len(batch)}, from line "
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
