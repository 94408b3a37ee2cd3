"""MultiWOZ."""
