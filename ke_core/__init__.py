"""The KE method as a plain library. It imports neither prefect nor mlflow."""
