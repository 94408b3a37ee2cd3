"""What only the published corpora need: a reader that learns their real dialogues, and their own replies."""
