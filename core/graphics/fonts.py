# MOVED
from ..raster import INSTALL_A_FONT, drawable, fonts_for  # noqa
