"""Corpora whose dialogues each bring a KB: what to teach the base model before it answers them."""
