"""The second generation: a critic over patterns, a learned order of moves, a policy that reads, and their search."""
