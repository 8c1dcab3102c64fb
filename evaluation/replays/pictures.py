# MOVED
from . import checked_picture_path, write_png  # noqa
