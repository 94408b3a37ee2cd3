"""Thin Prefect tasks: a cache key, a call into ke_core, files out, MLflow logging."""
