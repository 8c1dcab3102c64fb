"""The network that chooses whole moves, its critic, and the search that they guide."""
