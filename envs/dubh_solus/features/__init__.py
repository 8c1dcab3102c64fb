"""Dubh Solus's three sets of inputs for networks. Each is derived from an observation alone."""
