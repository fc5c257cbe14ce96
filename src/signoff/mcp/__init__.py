"""`signoff mcp`: tools for an agent that Signoff did not start."""

TOOL_FILES = ("checks", "fleet")
"""Modules here. Each has `INSTRUCTIONS`, and `tools(folder)`: an async context manager that gives a list of `Tool`."""
