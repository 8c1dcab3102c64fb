"""Telling from a server's token counts that it has cut a prompt short, as some do without a word."""

import threading
from collections.abc import Callable

from ...envs.text import Message

_FEWEST_TOKENS_PER_WORD = 0.75
_PADDING = "Read all of this message before you give a reply.\n"


class TruncationCheck:
    """Watches one model's counts.

    No count says by itself how many tokens a prompt has. So a prompt that may be the longest yet is sent again with
    more words, and it was cut if the count then does not grow.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._most_tokens = self._most_bytes = 0

    def is_cut(self, messages: list[Message], tokens: int, recount: Callable[[list[Message]], int | None]) -> bool:
        """Whether the model read only a part. `recount` calls it with other messages, and returns any count."""
        text = " ".join(message["content"] for message in messages)
        size = len(text.encode())
        if tokens < _FEWEST_TOKENS_PER_WORD * len(text.split()):
            return True
        if 2 * tokens >= size:  # That is more than text needs.
            return False
        with self._lock:
            if tokens < self._most_tokens and size <= self._most_bytes:
                return False
            # An eighth more also vouches for the next prompts, but may itself be too long. One sentence then decides.
            for padding in (_PADDING * (size // 8 // len(_PADDING) + 1), _PADDING):
                if (again := recount(_padded(messages, padding))) and again > tokens:
                    self._most_tokens = max(self._most_tokens, again)
                    self._most_bytes = max(self._most_bytes, size + len(padding))
                    return False
        return again is not None


def _padded(messages: list[Message], padding: str) -> list[Message]:
    """Add words to the user's first message, which a server that drops whole messages drops first."""
    first = next((place for place, message in enumerate(messages) if message["role"] == "user"), 0)
    return [
        message | {"content": padding * (place == first) + message["content"]} for place, message in enumerate(messages)
    ]
