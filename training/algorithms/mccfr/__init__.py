"""Monte Carlo counterfactual regret minimisation for Das, with a network that learns its average strategy."""
