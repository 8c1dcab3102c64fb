# MOVED
from .rosters import digest_of, is_fixed_by_digest  # noqa
