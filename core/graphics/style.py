# MOVED
from ..scene import ALERT, GOLD, HEADER, HEIGHT, INK, MARGIN, MUTED, NIGHT, PANEL, PAPER, RULE, WHITE, WIDTH  # noqa
from ..scene import badge, heading, page, part_header  # noqa
