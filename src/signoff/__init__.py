"""Signoff supervises coding agents: work is done only when the evidence says so."""

__version__ = "0.1.0"
