"""The well-known agent programs, one module each."""

from signoff.agents.programs import claude, codex, dsh, gemini, kimi, opencode

KNOWN = (codex.AGENT, claude.AGENT, kimi.AGENT, dsh.AGENT, opencode.AGENT, gemini.AGENT)
"""In the order in which one is picked."""
