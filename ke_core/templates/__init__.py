"""KE-DELEX, goal queries and KE-RELEX."""
