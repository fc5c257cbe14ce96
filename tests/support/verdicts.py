"""Turns of a scripted reviewer or planner."""

import json

APPROVE = [{"tool": "verdict", "arguments": {"result": "approved", "reason": "It does what was asked"}}]


def says(result, reason="Looked at it", **more):
    return [{"say": json.dumps({"result": result, "reason": reason, **more})}]


def plans(*steps):
    return [{"tool": "plan", "arguments": {"steps": list(steps)}}]


def only(title):
    """The marker of a step's own conversations."""
    return f"and no more: {title}"
