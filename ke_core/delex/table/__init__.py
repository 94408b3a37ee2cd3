"""KE-DELEX on tables."""
