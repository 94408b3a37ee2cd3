"""Each step once, and the order in which each kind of model runs them."""
