"""Which version of each check applies. A change cannot weaken its own gate."""

import re
from collections import Counter
from collections.abc import Collection, Container

from msgspec import structs

from signoff.config.project import FILE
from signoff.gate.discovery import Discovery
from signoff.gate.discovery.purposes import CHECKING
from signoff.gate.records import ROOT, TIMEOUT, Check, Finding
from signoff.gate.state import digest

# To Jest and Vitest, -v asks for the version.
_RUN = re.compile(r"\b(?:pytest|unittest|go test|cargo test|(?:jest|vitest)(?![^\n|;&]* -v))(?= |$)[^\n|;&]*", re.M)
_HARMLESS = re.compile(
    r" (?:-vv?|-q|-ra|--(?:verbose|ci|runInBand|strict-(?:markers|config)"
    r"|(?:no-)?color|(?:color|tb|durations)=\w+))(?!\S)"
)


def reconcile(
    base: Discovery, now: Discovery, accepted: Collection[str], gone: Container[str], named: Collection[str]
) -> tuple[dict[str, Check], tuple[str, ...], list[Finding]]:
    """The checks, the known failures, and the findings that are not `accepted`.

    `gone` are deleted workspaces, and `named` the checks that are required although they may not be automatic.
    """
    checks = {check.id: check for check in now.checks}
    findings: list[Finding] = []

    def stands(code: str, path: str, message: str, *content: object) -> bool:
        finding = Finding(code, path, message, digest(code, message, *content))
        findings.extend([finding] * (finding.id not in accepted))
        return finding.id not in accepted

    awaited = {*named, *(need for check in base.checks for need in check.depends)}
    for old in base.checks if base is not now else ():
        new = checks.get(old.id)
        if new == old:
            continue
        fault = _weakening(old, new) if old.automatic or old.covered_by or old.id in awaited else None
        code, path = "check-changed" if new else "check-removed", new.source if new else old.source
        if fault and stands(code, path, f"The change {fault}.", old.definition, new):
            if old.workspace not in gone:
                checks[old.id] = _as_on_base(old, new)
        elif new and new.covered_by and old.automatic and not fault:
            # What is new may stand in for it once it is the base's.
            checks[old.id] = structs.replace(new, automatic=True, covered_by=())
    known = tuple(name for name in base.known_failures if name in now.known_failures or now.diagnostics)
    if added := [name for name in now.known_failures if name not in base.known_failures]:
        message = f"The change adds to `known_failures`: {', '.join(added)}."
        known = known if stands("known-failures-added", FILE, message) else now.known_failures
    if base.setup is not None and now.setup != base.setup:
        stands("setup-changed", FILE, "The change alters `setup`.", now.setup)
    return checks, known, findings


def _weakening(old: Check, new: Check | None) -> str | None:
    if not new:
        return f"removes the check {old.id}"
    if not _asks_as_much(old.definition, new.definition):
        before, after = (dict.fromkeys(check.definition.splitlines()) for check in (old, new))
        was, now = ("; ".join(line for line in a if line not in b)[:200] for a, b in ((before, after), (after, before)))
        return (
            f"alters the check {old.id}: {f'`{was}`' if was else 'nothing'} becomes {f'`{now}`' if now else 'nothing'}"
        )
    if ((old.automatic or old.covered_by) and not (new.automatic or new.covered_by)) or new.purpose != old.purpose:
        return f"takes the check {old.id} out of what is required"
    kept = all({*getattr(old, key)} <= {*getattr(new, key)} for key in ("inputs", "variables", "junit"))
    # Which builds are awaited follows the dependencies, and those may change.
    kept = kept and all(need in new.depends or need.endswith(":build") for need in old.depends)
    narrowed = new.workspace != old.workspace and (new.source == old.source or old.workspace == ROOT)
    if not kept or narrowed or old.timeout not in (TIMEOUT, new.timeout):
        return f"alters the settings of the check {old.id}"
    return None


def _asks_as_much(old: str, new: str) -> bool:
    """Whether a definition has gained nothing but options that make a test runner louder, quieter or stricter."""
    was, now = (_RUN.sub(lambda found: _HARMLESS.sub("", found[0]), text) for text in (old, new))
    return was == now and not Counter(_HARMLESS.findall(old)) - Counter(_HARMLESS.findall(new))


def _as_on_base(old: Check, new: Check | None) -> Check:
    if not old.pinned or (new and new.definition == old.definition):
        return old
    # What covers it would call the new version.
    return structs.replace(old, argv=old.pinned, automatic=old.automatic or old.purpose in CHECKING, covered_by=())
