"""Prefect: its environment, locks, progress and pools."""
