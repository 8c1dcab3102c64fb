"""Expert iteration for Dubh Solus: a search teaches the network that guides it."""
