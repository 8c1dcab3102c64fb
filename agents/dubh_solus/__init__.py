"""Scripted and searching players for Dubh Solus."""
