"""Scripts that measure the figures in the docs. They are not installed."""
