"""What every floor needs, with no method in it."""
