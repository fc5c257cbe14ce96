"""Turns of a scripted reviewer or planner."""

import json

LOOK = {"sh": "git show HEAD"}
"""Without a look at the change, an agent's approval does not count."""
APPROVE = [LOOK, {"tool": "verdict", "arguments": {"result": "approved", "reason": "It does what was asked"}}]


def says(result, reason="Looked at it", **more):
    return [LOOK, {"say": json.dumps({"result": result, "reason": reason, **more})}]


def call(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


def plans(*steps):
    return [{"tool": "plan", "arguments": {"steps": list(steps)}}]


def only(title):
    """The marker of a step's own conversations."""
    return f"and no more: {title}"
