"""Conversations through a model's chat template, whose boilerplate is not content."""

import re
from typing import Any

from sith.corpus.chats import Chat
from sith.errors import SithError
from sith.models.tokenizing import Codec, Tokens, scaffolding

_SLOT = "\ue000{}\ue001"  # Private-use characters, which no template holds.
_SLOTS = re.compile(_SLOT.format(r"(\d+)"))


def check_template(tokenizer: Any, name: str) -> None:
    if not tokenizer.chat_template:
        raise SithError(
            f"The text is chat data, but {name} has no chat template. Give a chat model, or a --tokenizer "
            "that has one, or name a plain text field with --column."
        )
    if not tokenizer.is_fast:
        raise SithError(
            f"The tokeniser of {name} cannot place its tokens in a chat. Give a fast one with --tokenizer."
        )


def _content_spans(rendered: str, skeleton: str, contents: list[str]) -> list[tuple[int, int, int]]:
    """Each message's number, and where it stands in the rendered chat.

    `skeleton` is the same chat with a slot for each message. Stepping over its boilerplate keeps a message
    such as "user" from being found in the template's own words.
    """
    parts = _SLOTS.split(skeleton)
    spans, cursor = [], 0
    for boilerplate, number in zip(parts[0::2], parts[1::2], strict=False):
        if rendered.startswith(boilerplate, cursor):
            cursor += len(boilerplate)
        content = contents[int(number)].strip()
        # Reasoning models' templates drop or reformat what comes before the answer.
        for wanted in (content, content.rpartition("</think>")[2].strip()):
            if (start := rendered.find(wanted, cursor)) >= 0:
                cursor = start + len(wanted)
                spans.append((int(number), start, cursor))
                break
    return spans


def encode_chat(codec: Codec, chat: Chat, positions: int, awaits_answer: bool, answers_only: bool) -> Tokens:
    """With `awaits_answer`, a last answer is left off and the model is prompted for its own."""
    messages = list(chat.messages)
    if awaits_answer and len(messages) > 1 and messages[-1]["role"] == "assistant":
        messages.pop()
    slots = [message | {"content": _SLOT.format(number)} for number, message in enumerate(messages)]
    rendered, skeleton = (
        codec.tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=awaits_answer)
        for turns in (messages, slots)
    )
    in_content = bytearray(len(rendered))
    for number, start, end in _content_spans(
        rendered, skeleton, [message["content"] for message in messages]
    ):
        if not answers_only or messages[number]["role"] == "assistant":
            in_content[start:end] = b"\1" * (end - start)

    encoded = codec.tokenizer(rendered, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    ids, content = [], []
    for index, (start, end) in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True):
        part = (
            codec.as_text([index]) if any(in_content[start : max(end, start + 1)]) else scaffolding([index])
        )
        ids += part.ids
        content += part.content
    if awaits_answer and len(ids) > positions:  # The prompt for the answer is at the end, and must stay.
        return Tokens(ids[-positions:], content[-positions:], cut=True)
    return Tokens(ids, content).within(positions)
