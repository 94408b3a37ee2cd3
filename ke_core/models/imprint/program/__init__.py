"""The language of queries and its interpreter, which says what a compiled model must reply."""
