"""Keeping a model current: what to teach it when its KB changes."""
