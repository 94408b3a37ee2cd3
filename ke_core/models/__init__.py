"""One folder for each way to get a KB into a model."""
