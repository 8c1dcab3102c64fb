# MOVED
from .errors import is_whole, as_array, tidy_name, unknown, one_of, whole_between  # noqa
