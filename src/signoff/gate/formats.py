"""A report as Markdown and as JUnit XML, for CI."""

import re
from xml.etree import ElementTree

from signoff.gate.records import Report
from signoff.text import markdown_line

_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def markdown(report: Report) -> str:
    lines = [f"## Signoff: {report.verdict}", ""]
    lines += [f"- `{reason.code}`: {markdown_line(reason.message)}" for reason in report.reasons]
    if report.checks:
        lines += ["", "| check | status | receipt |", "| --- | --- | --- |"]
        lines += [f"| {markdown_line(check.id)} | {check.status} | {check.facts} |" for check in report.checks]
    if report.findings:
        lines += ["", "### Findings", "", *(f"- {markdown_line(str(finding))}" for finding in report.findings)]
    lines += [line for note in report.notes for line in ("", markdown_line(note))]
    for check in report.checks:
        if not check.ok and check.receipt:
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", check.receipt.digest))])
            lines += ["", f"### {markdown_line(check.id)}", "", fence, check.receipt.digest, fence]
    return "\n".join([*lines, *(["", f"**Next:** {report.next}"] if report.next else []), ""])


def junit(report: Report) -> bytes:
    """A case for each check, and one for the verdict, so that the file is green only when the gate is."""
    suite = ElementTree.Element("testsuite", name="signoff")

    def case(group: str, name: str, kind: str | None, message: str, text: str, seconds: float = 0) -> None:
        element = ElementTree.SubElement(
            suite, "testcase", classname=_xml(group), name=_xml(name), time=f"{seconds:.3f}"
        )
        if kind:
            ElementTree.SubElement(element, kind, message=_xml(message)).text = _xml(text)

    for check in report.checks:
        kinds = {"passed": None, "failed": "failure", "accepted": "skipped", "blocked": "skipped"}
        digest, seconds = (check.receipt.digest, check.receipt.seconds) if check.receipt else ("", 0)
        case(check.workspace, check.id, kinds.get(check.status, "error"), check.status, digest, seconds)
    reasons = [
        *(f"{r.code}: {r.message}" for r in report.reasons),
        *map(str, report.findings),
    ]
    case("signoff", "gate", None if report.verdict == "passed" else "failure", report.verdict, "\n".join(reasons))
    counts = {"tests": "*", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    root = ElementTree.Element("testsuites", suite.attrib)
    root.append(suite)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _xml(text: str) -> str:
    return _NOT_XML.sub("\ufffd", text)
