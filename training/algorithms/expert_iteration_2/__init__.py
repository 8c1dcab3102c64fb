"""The second generation of expert iteration, which also learns a belief, an order of moves, and its talk."""
