"""Both games in words, from one player's view alone: for the play page, the terminal and language models."""

from .prompts import PROMPT_VERSION, Message, prompt
from .replies import CUT_OFF, InvalidReplyError, read_reply

__all__ = ["CUT_OFF", "PROMPT_VERSION", "InvalidReplyError", "Message", "prompt", "read_reply"]
