"""KE-DELEX on a graph."""
