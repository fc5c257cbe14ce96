"""The process that runs agents and checks. It does what the hub assigns, and decides nothing."""
