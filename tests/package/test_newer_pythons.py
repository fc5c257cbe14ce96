"""What would break only on a newer Python than the one that runs the tests."""

import ast
from pathlib import Path

import signoff


def shadowed(source):
    """From 3.14 a field's annotation is evaluated late, and finds the class's members before the module's names."""
    for owner in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ClassDef)):
        fields = [node for node in owner.body if isinstance(node, ast.AnnAssign)]
        members = {field.target.id for field in fields} | {n.name for n in owner.body if isinstance(n, ast.FunctionDef)}
        used = {node.id for field in fields for node in ast.walk(field.annotation) if isinstance(node, ast.Name)}
        yield from (f"{owner.name}.{name}" for name in used & members)


def test_no_record_hides_a_name_that_its_annotations_use():
    assert list(shadowed("class View:\n    quorum: quorum.Tally | None")) == ["View.quorum"]
    files = Path(signoff.__file__).parent.rglob("*.py")
    assert [(file.name, name) for file in files for name in shadowed(file.read_text())] == []
