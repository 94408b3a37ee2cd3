"""What a template is, and running its goal query."""
