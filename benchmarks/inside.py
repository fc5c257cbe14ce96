"""Times the stop hook and the MCP tools beside `turbo run --dry=json`, `git status` and the bare test.

The hook is a whole process, and a tool is one call to a running server. All are warm, and take turns.
The arguments are those of gate.py.
"""

import json
import time

from gate import subjects
from measuring import SIGNOFF


def measure(subject, tool):
    def hook(event="Stop"):
        event = {"session_id": subject.root.name, "hook_event_name": event}
        assert not (said := subject.run(SIGNOFF, "hook", input=json.dumps(event))), said

    def passing(name):
        def call():
            assert (result := tool(name))["verdict"] == "passed", result

        return call

    subject.home.configure("bubblewrap")
    hook("SessionStart")
    time.sleep(1)
    subject.beside_peer({"hook, at a prompt": lambda: hook("UserPromptSubmit"), "hook, nothing changed": hook})
    subject.beside_bare_test({"hook": hook, "task_run": passing("task_run")})
    hook()
    subject.beside_peer({"hook, one verified edit": hook, "verification_gate": passing("verification_gate")})
    if subject.is_small:
        subject.home.configure("landlock")
        subject.beside_bare_test({"under Landlock, hook": hook, "under Landlock, task_run": passing("task_run")}, 3)


if __name__ == "__main__":
    for subject in subjects():
        with subject.home.mcp(subject.root) as tool:
            measure(subject, tool)
