"""Scripted players and the exact solver for Das."""
