"""Fonts for users' text, which may be in a script that Matplotlib's own font lacks."""

import unicodedata
from collections.abc import Set
from contextlib import suppress
from functools import cache

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

INSTALL_A_FONT = "install a font for their script, such as one of the Noto family"
_DEFAULT = "DejaVu Sans"
_JOINERS = "\u200c\u200d"  # Invisible, but part of the spelling in Persian and in Indic scripts.


def drawable(text: str) -> str:
    """Composed, since macOS stores a name's accents apart. Any space is a plain one, and a control character is `?`."""
    return "".join(
        letter if letter.isprintable() or letter in _JOINERS else " " if unicodedata.category(letter) == "Zs" else "?"
        for letter in unicodedata.normalize("NFC", text)
    )


def fonts_for(text: str) -> tuple[list[str], set[str]]:
    """The families to fall back through, the default first, and the letters that no installed font has."""
    families, lacking = [_DEFAULT], {letter for letter in set(text) if not _default().get_char_index(ord(letter))}
    if lacking:
        # The most letters first, so that one name is in one font if it can be.
        for family in sorted(_families_with(lacking), key=lambda family: -len(_drawn_by(family, lacking))):
            if drawn := _drawn_by(family, lacking):
                families.append(family)
                lacking -= drawn
    return families, lacking


@cache
def _default() -> FT2Font:
    return FT2Font(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf")


def _families_with(letters: Set[str]) -> list[str]:
    """Sans-serif ones first."""
    manager = font_manager.fontManager
    # Matplotlib lists the fonts once and for all, and so misses one that was installed since.
    for file in sorted(set(font_manager.findSystemFonts()) - {entry.fname for entry in manager.ttflist}):
        with suppress(Exception):  # As it does itself: a font can be unreadable in many ways.
            manager.addfont(file)
    useful = set()
    for file in {entry.fname for entry in manager.ttflist}:
        with suppress(OSError, RuntimeError):
            font = FT2Font(file)
            # A font of last resort has a box for every letter.
            is_real = "lastresort" not in font.family_name.lower().replace(" ", "")
            if is_real and any(font.get_char_index(ord(letter)) for letter in letters):
                useful.add(file)
    entries = sorted(
        (entry for entry in manager.ttflist if entry.fname in useful),
        key=lambda entry: ("Sans" not in entry.name, entry.weight != 400, entry.fname),
    )
    return list(dict.fromkeys(entry.name for entry in entries))


def _drawn_by(family: str, letters: Set[str]) -> set[str]:
    """By the face that Matplotlib would pick. Colour fonts list letters for which they have no outline."""
    face = font_manager.FontProperties(family=[family], style="normal", weight=400)
    font = font_manager.get_font(font_manager.findfont(face))
    drawn = set()
    for letter in letters:
        if font.get_char_index(ord(letter)):
            font.load_char(ord(letter))
            if len(font.get_path()[0]) or unicodedata.category(letter) == "Mn":
                drawn.add(letter)
    return drawn
