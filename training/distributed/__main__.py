"""A follower that `local_followers` has started."""

import sys

from .local import run_follower

if __name__ == "__main__":
    run_follower(*sys.argv[1:])
