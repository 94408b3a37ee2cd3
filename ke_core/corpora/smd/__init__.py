"""SMD, whose dialogues each bring a KB."""
