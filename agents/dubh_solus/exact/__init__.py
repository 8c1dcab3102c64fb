"""Small games of Dubh Solus, exactly: their public tree, values and best responses in it, and an equilibrium."""
