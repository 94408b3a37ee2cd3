"""Imprinting for graphs and the published corpora, each of which trains a reader of its own."""
