# MOVED
from ..scene import SVG_DEFAULTS, to_svg, svg_parts  # noqa
