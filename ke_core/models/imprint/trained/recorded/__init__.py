"""Imprinting real dialogues. The model looks rows up first, and then chooses a reply that fits the outcome."""
