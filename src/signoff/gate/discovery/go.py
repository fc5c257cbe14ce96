"""Go modules."""

import os
import re

from signoff.gate import workspaces
from signoff.gate.discovery.survey import Survey, inside, prefixes
from signoff.gate.records import ROOT, Check

_FILE = "go.mod"
_COMMANDS = {"test": ("test", ()), "vet": ("lint", ()), "build": ("build", ("-o", os.devnull))}


def discover(survey: Survey) -> None:
    texts = {f: re.sub(r"//.*", "", survey.tree.text(inside(f, _FILE))) for f in survey.projects(_FILE, depth=8)}
    modules = {}
    for folder, text in texts.items():
        if found := re.search(r'(?m)^[ \t]*module\s+"?([^\s"]+)', text):
            modules[folder] = found[1]
        else:
            survey.complain("broken-manifest", inside(folder, _FILE), "It names no module.", "Add a `module` line.")
    holding = set(survey.holding(_FILE))
    files = [path for path in survey.paths if path.endswith(".go") and not re.search(r"(^|/)(testdata|vendor)/", path)]
    coded = {workspaces.owner(path, holding) or ROOT for path in files}
    tested = {workspaces.owner(path, holding) or ROOT for path in files if path.endswith("_test.go")}
    ids = prefixes("go", {folder: re.sub(r"/v\d+$", "", name) for folder, name in modules.items()})
    for folder, module in modules.items():
        words = set(texts[folder].replace('"', " ").split())
        survey.workspace(folder, (other for other, name in modules.items() if name in words), [module])
        for command, (purpose, options) in _COMMANDS.items():
            if folder in (tested if command == "test" else coded):
                id, argv = f"{ids[folder]}:{command}", ("go", command, *options, "./...")
                survey.add(
                    Check(id, purpose, argv, folder, source=inside(folder, _FILE), definition=command, tools=("go",))
                )
