"""Diffs, graphs and words."""

import re
import tomllib

from support.repos import Repo

from signoff.answers.plan import StepSpec
from signoff.plans.records import Run
from signoff.plans.showing import view
from signoff.plans.spec import Spec
from signoff.web import diffs, graph, rendering

TEMPLATES = [file.read_text() for file in (rendering.FOLDER / "templates").rglob("*.html")]


def test_every_word_has_its_chinese_with_the_same_blanks():
    english = {found[1] for text in TEMPLATES for found in re.findall(r"""\b_\((["'])(.+?)\1[,)]""", text)}
    chinese = tomllib.loads((rendering.FOLDER / "zh.toml").read_text())
    assert english == chinese.keys()
    assert [text for text in english if text.count("{}") != chinese[text].count("{}")] == []


def test_no_template_turns_escaping_off():
    assert not [text for text in TEMPLATES if re.search(r"\|\s*safe\b|autoescape", text)]


def test_each_file_of_a_diff_gets_its_own_lines(tmp_path, monkeypatch):
    monkeypatch.setenv("SIGNOFF_HOME", str(tmp_path / "home"))
    repo = Repo.create(tmp_path / "repo", {"a link": "file\n", "z": "one\n-- two\nthree\n"})
    old = repo.git("rev-parse", "HEAD")
    repo.write({"a link": None, "big": "x\n" * 3000, "image": b"\0\1", "名*": "diff --git a/z b/z\r\n"})
    (repo.root / "a link").symlink_to("z")
    new = repo.commit({"z": "one\n++ 2\nthree\n"})

    files = {file.path: file for file in diffs.between("run", str(repo.root), old, new).files}

    def changed(name):
        return [(line.old, line.new, line.text) for line in files[name].lines if line.kind in ("added", "removed")]

    assert changed("a link") == [(1, None, "file"), (None, 1, "z")]
    assert changed("z") == [(2, None, "-- two"), (None, 2, "++ 2")]
    assert changed("名*") == [(None, 1, "diff --git a/z b/z")]
    assert (files["big"].added, files["big"].lines, files["image"].added) == (3000, None, None)
    assert diffs.between("run", str(repo.root), old, "f" * 40).elsewhere


def test_steps_stand_after_what_they_wait_for():
    run = Run("run", Spec("Goal", "/", "agent", "none"), 0)
    for name, needs in {"join": ("left", "right"), "top": (), "left": ("top",), "right": ("top",)}.items():
        run = run.adding(StepSpec(name, name, depends_on=needs))
    run = run.adding(StepSpec("all", "all"), origin="closing").adding(StepSpec("next", "next"), version=2)

    drawn = graph.lay_out(run, view(run, None, 0))

    order = [node.step.id for node in sorted(drawn.nodes, key=lambda node: (node.x, node.y))]
    assert order == ["top", "left", "right", "join", "all", "next"]
    assert (len({(node.x, node.y) for node in drawn.nodes}), len(drawn.edges)) == (6, 6)
