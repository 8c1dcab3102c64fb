# MOVED
from . import checked_page_path  # noqa
