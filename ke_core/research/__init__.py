"""For researchers: sweeps, the results tables, and human evaluation."""
