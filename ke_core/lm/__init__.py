"""Encoding, training and decoding. The trainer imports only torch, transformers, accelerate and pyarrow."""
