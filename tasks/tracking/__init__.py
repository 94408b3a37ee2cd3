"""MLflow: its store, runs and champions."""
