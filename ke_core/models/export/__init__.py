"""Copies of a model to hand on."""
