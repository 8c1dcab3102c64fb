"""Telling from a server's token counts that it has cut a prompt short, as some do without a word."""

import threading
from collections.abc import Callable

from ...envs.text import Message

_FEWEST_TOKENS_PER_WORD = 0.75
_PADDING = "Read all of this message before you give a reply.\n"
_A_WORD, _SOME_WORDS = 8, 40  # In bytes.


class TruncationCheck:
    """Watches one model's counts.

    No count says by itself how many tokens a prompt has. So where one looks like a limit, the prompt is sent again with
    some more words, and it was cut if the count then does not grow.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._highest = self._size_at_highest = 0
        self._longest = self._tokens_of_longest = 0

    def is_cut(self, messages: list[Message], tokens: int, recount: Callable[[list[Message]], int | None]) -> bool:
        """Whether the model read only a part. `recount` calls it with other messages, and returns its count."""
        text = " ".join(message["content"] for message in messages)
        if tokens < _FEWEST_TOKENS_PER_WORD * len(text.split()):
            return True
        with self._lock:
            size = len(text.encode())
            if self._looks_like_a_limit(size, tokens) and (again := recount(_padded(messages))):
                if again <= tokens:
                    return True
                size, tokens = size + len(_PADDING), again
            if tokens > self._highest:
                self._highest, self._size_at_highest = tokens, size
            if size > self._longest:
                self._longest, self._tokens_of_longest = size, tokens
        return False

    def _looks_like_a_limit(self, size: int, tokens: int) -> bool:
        if 2 * tokens >= size:  # That is more than text needs.
            return False
        if tokens > self._highest:
            return tokens % 100 == 0 or (tokens + 4) % 256 <= 5
        is_stuck = tokens == self._highest and abs(size - self._size_at_highest) > _A_WORD
        return is_stuck or (size > self._longest + _SOME_WORDS and tokens <= self._tokens_of_longest)


def _padded(messages: list[Message]) -> list[Message]:
    """Add words to the user's first message, which a server that drops whole messages drops first."""
    first = next((place for place, message in enumerate(messages) if message["role"] == "user"), 0)
    return [
        message | {"content": _PADDING * (place == first) + message["content"]}
        for place, message in enumerate(messages)
    ]
