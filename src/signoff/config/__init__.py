"""Where state lives, and the two settings files."""
