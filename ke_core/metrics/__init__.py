"""Scores of a model's replies, and the audit of what it knows."""
