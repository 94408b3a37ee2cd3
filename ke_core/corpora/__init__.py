"""One reader for each source of a KB and dialogues."""
