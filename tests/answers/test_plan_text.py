import json

import pytest

from signoff.answers import goal, plan_text
from signoff.answers.plan import Iterating, PlanError

STEPS = [{"id": 1, "title": "Parse", "acceptance": "It parses"}, {"id": "2", "title": "Print", "depends_on": [1]}]
TEXT = json.dumps(STEPS, indent=1)
ACTIONS = json.dumps([{"action": "plan", "steps": STEPS}, {"action": "wake_agent", "steps": [1, STEPS[1]]}])
FORMS = {
    "array": TEXT,
    "object": json.dumps({"plan": {"Steps": STEPS}}),
    "prose": f"Sure! See [1].\n{TEXT}\nShall I go on?",
    "actions": f"好的，计划如下：\n\n```json:agent-action\n{ACTIONS}\n```\n\n1. 先解析\n",
    "beside an example": f'```json\n{{"port": 1}}\n```\n1. Plan:\n   ~~~JSON:Steps\n   {json.dumps(STEPS)}\n   ~~~',
    "unclosed fence": f"```json\n{TEXT}",
    "loose json": "```json\n[{ID: 1.0, Name: 'Parse', acceptanceCriteria: ['It parses'],}, // next\n{id: 2, title: 'Print', dependsOn: '1'}]\n```",  # noqa: E501
    "list": "Notes:\n- be careful\n\n## Steps\n1. **Parse**\n   - Acceptance:\n     - It parses\n2. Print\n",
    "tasks": "- [ ] Parse\n  Acceptance: It parses\n- [ ] Print (depends on step 1)\n",
    "headings": "# Plan\n## Step 1: Parse\n**Acceptance:** It parses\n## Step 2 - Print\nDepends on: Step 1.\n## Risks\n- none",  # noqa: E501
    "chinese list": "计划：\n1、Parse\n   验收：It parses\n2、Print\n   依赖：1\n",
    "phases": "### ✅ Phase 1 — Parse\n- Acceptance: It parses\n### 🚀 Phase 2: Print\n- Needs: Phase 1 (the parser)",
    "chinese headings": "### 步骤一：Parse\n- 验收：It parses\n\n### 第二步 Print\n- 依赖：步骤一\n",
    "from a web page": "\x1b[1m1.\xa0Parse\x1b[0m\n\xa0\xa0\xa0-\xa0Acceptance: It\xa0parses\n2.\xa0Print",
    "keycaps": "1️⃣ Parse\n   验收：It parses\n2️⃣ Print（依赖第一步）",
    "table": "| # | Task | Done when | After |\n|-|-|-|-|\n| 1 | Parse | It parses | - |\n|2|Print||1|\n\n- remark",
    "chapters": "## 1. Overview\nWhy.\n## 2. Steps\n1. Parse\n   - Criteria: It parses\n2. Print\n## 3. Risks\n- none",
    "next steps": "I would:\n1. Parse\n   - Acceptance: It parses\n2. Print\n\nNext steps:\n- tell the team",
    "wrapped": "Sure:\n```markdown\n1. Parse\n   - Acceptance: It parses\n2. Print\n```",
    "thinking": "<think>\n1. They want a plan\n</think>\n- Parse\n  Acceptance: It parses\n- Print",
    "in a sentence": f"```sh\nmake\n```\nThe plan: {json.dumps(STEPS)}\n\n- a remark",
    "beside records": f'```json\n{TEXT}\n```\nIt returns:\n```json\n[{{"id": 7, "name": "Ann"}}]\n```',
    "with records": '1. Parse\n   - Acceptance: It parses\n2. Print\n   ```json\n   [{"id": 7, "name": "Ann"}]\n   ```',
    "other names": '{"plan": "Export", "tasks": [{"step": 1, "task": "Parse", "criteria": ["It parses"]}, {"step": 2, "task": "Print", "blocked_by": [1]}]}',  # noqa: E501
}


def shape(plan):
    return [(step.id, step.title, step.acceptance, step.depends_on) for step in plan.steps]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_plan_reads_the_same_however_it_was_written_and_saved(form, encoding):
    saved = FORMS[form].replace("\n", "\n" if encoding == "utf-8" else "\r\n").encode(encoding)
    assert shape(plan_text.read(saved, "plan")) == [("1", "Parse", ("It parses",), ()), ("2", "Print", (), ("1",))]


def test_plan_in_another_encoding_is_refused_with_the_remedy():
    with pytest.raises(PlanError, match="Save it as UTF-8"):
        plan_text.read("1. Parse".encode("utf-16"), "plan")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('[{"id": "a", "title": "A", "depends_on": "b"}, {"id": "b", "title": "B", "depends_on": "a"}]', "a -> b -> a"),
        ('[{"id": "a", "title": "A", "depends_on": ["ghost"]}]', "'ghost'"),
        ('[{"id": 1, "title": "A"}, {"id": "1", "title": "B"}]', "the id '1'"),
        ('[{"id": 1, "title": "A", "depend_on": [2]}]', "Did you mean 'depends_on'"),
        ('[{"id": 1, "title": "A", "importance": "urgent"}]', "importance"),
        ('1. A list\n\n```json:steps\n[{"id": 1,\n"title": "cut', "broken or cut off"),
        ('{"steps": [{"title": "A"}], "iterations": 11}', "<= 10"),
        ('[{"action": "deploy"}]', "'deploy'"),
        ("Ideas:\n- a\n\nOptions:\n- b", "several lists"),
        ('```json\n[{"title": "A"}]\n```\nOr better:\n```json\n[{"title": "B"}]\n```', "several pieces"),
        ('```json\n[{"id": 1 "title": "A"}]\n```\n- a remark', "broken or cut off"),
        ("Before I plan:\n1. Which database?\n2. 需要登录吗？", "No steps"),
        ("```yaml\nsteps: [a]\n```\nNotes:\n- be careful", "No steps"),
        ('[{"title": "A", "artifacts": ["dist\\\\"]}]', "is no pattern"),
        ("```md\n" * 2000, "No steps"),
        ("- a\n" * 2001, "the limit is 2000"),
        ("[" + '{"action": "run_cmd", "command": "ls"},' * 2001 + "]", "the limit is 2000"),
        ('{"plan":' * 900 + "1" + "}" * 900, "nested too deeply"),
        ("x" * (4 << 20) + "x", "limit of 4 MiB"),
        ("I cannot help with that.", "No steps"),
        ("[" * 100_000, "No steps"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_plan_is_refused_by_name(text, named):
    with pytest.raises(PlanError, match=named):
        plan_text.parse(text)


def test_direct_actions_become_instructions_in_order():
    actions = [
        {"action": "write_file", "path": "a.txt", "content": "hello"},
        {"action": "plan", "steps": STEPS},
        {"action": "run_cmd", "command": "make all"},
    ]
    first, parse, _, last = plan_text.parse(json.dumps(actions)).steps
    assert "a.txt" in first.detail and "hello" in first.detail
    assert parse.depends_on == (first.id,)
    assert "make all" in last.detail and "2" in last.depends_on


def test_groups_run_in_order_unless_a_step_says_otherwise():
    steps = [{"title": "x", "parallel_group": group} for group in "AAB"] + [
        {"title": "x", "parallel_group": "B", "depends_on": []}
    ]
    assert [step.depends_on for step in plan_text.parse(json.dumps(steps)).steps] == [(), (), ("1", "2"), ()]


def test_group_waits_for_all_of_the_one_before_wherever_those_are_listed():
    steps = [{"title": "x", "parallel_group": group} for group in "ABA"]
    assert [step.depends_on for step in plan_text.parse(json.dumps(steps)).steps] == [(), ("1", "3"), ()]


def test_range_of_dependencies():
    assert plan_text.parse("1. A\n2. B\n3. C\n4. D (depends on 1-3)").steps[3].depends_on == ("1", "2", "3")


def test_iterations_are_read_from_a_plan_and_not_from_an_example():
    assert plan_text.parse('{"plan": {"steps": ["A"], "iterations": 3}}').iterating == Iterating(3)
    assert plan_text.parse('1. Hash\n```json\n{"iterations": 5, "salt": 16}\n```').iterating is None


def test_unknown_field_reaches_the_agent():
    assert plan_text.parse('[{"title": "A", "warning": "mind the cache"}]').steps[0].detail == "warning: mind the cache"


def test_iterations_block_stands_beside_the_steps():
    block = '```json\n{"iterations": 3, "finalAcceptance": "Fast", "autoDecision": true}\n```\n1. Parse'
    assert plan_text.parse(block).iterating == Iterating(3, "Fast", True)


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("Speed it up, iterate 3 versions", Iterating(3, auto_decision=False)),
        ("自动迭代3个版本", Iterating(3, auto_decision=True)),
        ("优化首页，迭代两个版本", Iterating(2, auto_decision=False)),
        ("iterate 3 times over the list", None),
        ("不要自动迭代3个版本", None),
        ("修复迭代2版本的问题", None),
        ("iterate 3 versions, but don't auto-iterate", Iterating(3, auto_decision=False)),
        ("support 3 versions of the API", None),
    ],
)
def test_plain_words_in_the_goal(text, asked):
    assert goal.iterating(text) == asked


@pytest.mark.parametrize("wrapping", ["{}", "Here it is:\n```json\n{}\n// Done\n```\n", "计划如下：\n{}\n请确认。"])
@pytest.mark.parametrize(
    "plan",
    [
        "[{“id”: “a”, “title”: “Say “hi”, twice”, “review”: “Yes.”}]",
        '{"steps"：[{"id"："a"，"title"："Say “hi”, twice"，\xa0"review"：true}]}',
    ],
)
def test_typographic_quotes_and_commas_read_like_plain_ones(plan, wrapping):
    (step,) = plan_text.parse(wrapping.format(plan)).steps

    assert (step.id, step.title, step.review) == ("a", "Say “hi”, twice", True)
