"""Conversations, as chat data sets keep them."""

import unicodedata
from typing import Any

CHAT_FIELD = "messages"


class Chat(str):
    """A conversation. As a string it is its transcript, which is what tables and hashes see."""

    messages: list[dict[str, Any]]


def _content(message: dict[str, Any]) -> str | None:
    content = message.get("content")
    if content is None:  # A call to a tool has none.
        return ""
    if isinstance(content, list) and all(
        isinstance(part, dict) and isinstance(part.get("text"), str) for part in content
    ):
        content = "".join(part["text"] for part in content)
    return unicodedata.normalize("NFC", content) if isinstance(content, str) else None


def as_chat(messages: Any) -> str | None:
    """A Chat; "" if nobody says anything; None unless this is a list of messages with a role and text."""
    if not isinstance(messages, list | tuple):
        return None
    turns = []
    for message in messages:
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            return None
        if (content := _content(message)) is None:
            return None
        turns.append(message | {"content": content})
    if not any(turn["content"].strip() for turn in turns):
        return ""
    chat = Chat("\n".join(f"{turn['role']}: {turn['content']}" for turn in turns))
    chat.messages = turns
    return chat
