"""Scores that belong to no corpus."""
