# MOVED
from .features.by_move import EVIDENCE_FEATURES, FEATURES, MATERIAL, MAX_PICKS, features  # noqa
