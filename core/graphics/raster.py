# MOVED
from ..raster import text_width  # noqa
