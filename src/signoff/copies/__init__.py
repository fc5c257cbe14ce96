"""Isolated copies of a repository: what the user sees, in a folder of its own, with its dependencies prepared."""
