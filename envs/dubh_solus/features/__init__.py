"""Dubh Solus's three sets of inputs for networks. Each is derived from an observation alone."""

from .by_triangle import FEATURES, GLOBAL_FEATURES, MATERIAL, TRIANGLE_FEATURES, features  # noqa: F401  # MOVED
from .prospects import BLOCK_WORTH, PIECE_WORTH, TRIANGLE_WORTH, material  # noqa: F401  # MOVED
