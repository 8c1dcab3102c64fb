# MOVED
from .intrinsics import copier, flagger, finder, summer, add_to_members, flag_holders  # noqa
