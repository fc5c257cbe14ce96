"""Test files that the code alone may have switched off. Only these are worth a run on the base."""

import re

from signoff.gate.integrity import roles, syntax
from signoff.gate.integrity.standard import Standard
from signoff.gate.integrity.trials import Files, Trial


def doubted(standard: Standard, trial: Trial) -> Files:
    """Those that skip on something that the change edits, or name a list that it shortens."""
    diff = standard.diff
    sources = [path for path in standard.having("source") if syntax.language(path) and diff.changes[path].old]
    if not trial.cases or not sources:
        return []
    names, shrunk = set(), set()
    for path in sources:
        before, after = diff.before(path), diff.after(path)
        old, new = diff.parsed(path, before, after), diff.parsed(path, after, before)
        was, now = syntax.constants(old), syntax.constants(new)
        edited = {name for name, value in was.items() if name not in now or value.shape != now[name].shape}
        shrunk |= {
            name
            for name in edited & now.keys()
            if was[name].find("list", "map") and set(was[name].literals) - set(now[name].literals)
        }
        names |= edited | {str(function.value) for function in old.find("function")}
    skipped = list(trial.having("skipped").values())
    files = {path for path in diff.search(tuple(sorted(shrunk)), *roles.TEST_PATHS) if roles.among_tests(path)}
    for path in {case.file for case in skipped}:
        texts = [diff.after(path)] if path else map(diff.after, diff.search(("Skip", "Skipf"), "*_test.go"))
        conditions = " ".join(
            found
            for text in texts
            for found in re.findall(r"(?im)^[ \t]*@.*skip.*\n?.*|(?:^.*\n){0,3}^[^@\n]*(?:skip|runIf).*", text)
        )
        words = set(re.findall(r"\w+", conditions))
        modules = {word for source in sources for word in re.findall(r"\w+", source)}
        if words & {*names, "except", "catch"} or ("importorskip" in words and words & modules):
            files.add(path)
    return None if "" in files else sorted(files)
