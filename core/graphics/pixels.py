# MOVED
from ..raster import DEFAULT_WIDTH, to_pixels  # noqa
