"""The process that owns state and decisions."""
