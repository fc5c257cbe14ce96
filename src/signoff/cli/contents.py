"""The table of commands, so that help and completion can list them without loading them."""

SECTIONS: dict[str, dict[str, tuple[str, str]]] = {
    "Start": {
        "demo": ("demo", "See the whole loop with a scripted agent"),
        "doctor": ("doctor", "Say what works on this machine"),
        "run": ("run", "Have an agent reach a goal and prove it"),
        "ask": ("ask", "Put a question to several agents"),
        "ui": ("ui", "Open the web app"),
    },
    "Follow and steer a run": {
        "status": ("follow", "List the runs or show one"),
        "watch": ("follow", "Follow a run live"),
        "report": ("report", "Show its report and diff"),
        "say": ("steer", "Steer it or follow up"),
        "approve": ("steer", "Approve what waits for you"),
        "reject": ("steer", "Refuse a request or send work back"),
        "paste": ("steer", "Have a web chat review a step"),
        "replan": ("steer", "Replace the open steps"),
        "stop": ("steer", "End it and keep its work"),
        "resume": ("steer", "Go on after a pause"),
        "apply": ("apply", "Bring the result into your checkout"),
    },
    "Judge your checkout": {
        "checks": ("checks", "List the checks"),
        "verify": ("gate", "Run the checks that a change needs and judge it"),
        "gate": ("gate", "Judge without running anything"),
        "accept": ("accept", "Clear findings that you have reviewed"),
        "init": ("checks", "Write a signoff.toml"),
    },
    "Agents that you start yourself": {
        "connect": ("connect", "Give an agent the gate's tools and the stop hook"),
        "mcp": ("mcp", "Serve the tools"),
        "hook": ("hook", "Answer the stop hook"),
    },
    "Other machines": {
        "serve": ("hub", "Run the hub in the foreground"),
        "token": ("joining", "Manage the workers' credentials"),
        "worker": ("joining", "Lend this machine to a hub"),
        "agents": ("fleet", "List the machines and their agents"),
        "workspaces": ("fleet", "List the repositories that workers expose"),
    },
    "More": {
        "outline": ("outline", "Read or search conversations"),
        "lessons": ("lessons", "List and approve what rejections have taught"),
        "clean": ("clean", "Free disk space; undelivered work stays"),
        "repair": ("clean", "Mend a damaged database and get work back"),
        "hub": ("hub", "Stop the background hub or move its data"),
        "completion": ("completing", "Print a shell's completion script"),
    },
}
"""Each command, with the module here that has a function of its name, and a summary."""
COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}
