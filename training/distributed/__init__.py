"""One run on several processes, by synchronous data parallelism.

Each worker plays its share of the games, and the workers average their gradients at every step. The leader, rank 0, is
one of them. It alone evaluates, logs, calls callbacks and touches the run folder. The followers do as it orders.
"""
