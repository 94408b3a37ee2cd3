"""Imprinting: a reader learns the templates, and the rows are written into its weights in closed form."""
