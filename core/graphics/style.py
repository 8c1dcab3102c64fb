"""The page and the colours that both games share. Colour only repeats what shape or lightness already says."""

from .scene import Box, Paint, Shape, Text

WIDTH, HEIGHT, MARGIN, HEADER = 1280, 896, 16, 72

PAPER, PANEL, WHITE = "#fbfaf6", "#f0eee6", "#ffffff"
INK, NIGHT, MUTED, RULE = "#1d1f27", "#262a3d", "#5f6370", "#b9b7ad"
GOLD, ALERT = "#f2c14e", "#b3261e"


def page(title: str, subtitle: str, status: str, detail: str = "") -> list[Shape]:
    return [
        Box(0, 0, WIDTH, HEIGHT, Paint(PAPER)),
        Text(MARGIN, 27, title, 24, INK, bold=True),
        Text(MARGIN, 54, subtitle, 16, MUTED),
        Text(WIDTH - MARGIN, 27, status, 21, INK, "end", bold=True),
        Text(WIDTH - MARGIN, 54, detail, 16, MUTED, "end"),
    ]


def part_header(left: float, width: float, subtitle: str, status: str, detail: str, size: float) -> list[Shape]:
    """Above a board that is shown without its panels."""
    return [
        Text(left + 6, 19, subtitle, size, MUTED),
        Text(left + 6, 52, status, size, INK, bold=True),
        Text(left + width - 6, 19, detail, size, INK, "end"),
    ]


def heading(x: float, y: float, text: str) -> Text:
    return Text(x, y, text.upper(), 13, MUTED, bold=True)


def badge(x: float, y: float, text: str, fill: str, colour: str = WHITE, size: float = 13) -> list[Shape]:
    """A short label on a pill, centred on the point."""
    width, height = size * (0.68 * len(text) + 1), size * 1.5
    return [
        Box(x - width / 2, y - height / 2, width, height, Paint(fill), height / 2),
        Text(x, y, text, size, colour, "middle", bold=True),
    ]
