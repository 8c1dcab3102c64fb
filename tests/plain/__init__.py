"""Slow, plain implementations of both games. They share no code with the kernels that they check."""
