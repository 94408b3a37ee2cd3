"""Knowledge bases: reading them, and finding their values in text."""
