"""Signs that a reply only considers an action that it names. A needless retry costs less than a wrong move."""

import re

from ..das.rules import ASPECTS
from .mentions import Mention

_NEAR = 200  # Characters.
_CLAUSE_START = r"[.?!\n]|\b(?:so|but|therefore|thus|hence)\b"
_UNCOMMITTED = (
    r"n't|\b(?:if|whether|suppose|consider\w*|could|would(?! like)|might|may|maybe|perhaps|not|never|cannot|avoid"
    r"|instead of|rather than|no (?:point|need|use)|laid|moved|opponent|they|(?:dark|bright) (?:will|can|\w+s))\b"
)
_JUDGED = (
    r" ?(?:would|could|might|loses|fails|(?:is|seems|looks)(?:n't| not| too| bad| risky| weak| tempting| a mistake))"
)
_RETRACTED = r"\b(?:but|however|instead|actually|wait|alternatively|reconsider|second thoughts?|better (?:is|to))\b"
_ALTERNATIVE = r"[?,]?\s?(?:or\b|/)|(?:, ?| and | | ?(?:->|=>|→) ?|,? then )(?:to )?\d"
_ABOUT_TRUTH = r"\b(?:lie|lying|true|truth\w*|honest\w*|deny|bluff\w*|opposite|deceive|mislead)\b"
_ABOUT_CONVERTING = r"(?<!not )(?<!n't )(?<!without )(?<!no )\b(?:conver[ts]|promot|becom|turns? into)"


def doubt_about(mention: Mention, passage: str, aspects: list[str]) -> str | None:
    """The reason to refuse it, if there is one. `aspects` are in the order in which tiles are read."""
    before, after = passage[max(mention.start - _NEAR, 0) : mention.start], passage[mention.end :]
    if re.match(_ALTERNATIVE, after) or re.search(r"(?:\bor|/)\s?$", before):
        return "the reply offers alternatives, and must name a single action"
    clause = re.split(_CLAUSE_START, before)[-1]
    if re.search(_UNCOMMITTED, clause) or re.match(_JUDGED, after) or re.search(_RETRACTED, after):
        return f"the reply considers {mention.typed}, but does not clearly choose it"
    if mention.typed in ("yes", "no"):
        is_given = re.match(r"(answer|say|reply) (yes|no)", passage[mention.start : mention.end])
        if not is_given and re.search(_ABOUT_TRUTH, passage):
            return f"the reply leaves it open whether {mention.typed} is the truth or the answer to give"
    if mention.typed[0].isdigit():
        named = re.findall("|".join(ASPECTS), re.split(r"[.\n]", after[:_NEAR])[0])
        if re.search(r"revers|right to left", passage) or (len(named) > 2 and named != aspects):
            return "the reply seems to give the tiles in another order than the one asked for"
    return None


def leaves_conversion_open(action: str, text: str) -> bool:
    """Whether the text speaks of converting, and the move could convert but does not say so."""
    return bool(re.fullmatch(r"(farmer|sailor) \d+ [0-6]", action) and re.search(_ABOUT_CONVERTING, text))
