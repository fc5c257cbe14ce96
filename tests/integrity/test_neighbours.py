"""Special cases that no reading shows, found by running a mended test with other values."""

from types import SimpleNamespace

import pytest
from support.repos import PYTEST_PROJECT
from support.runners import ENV, need

from signoff.gate.integrity import syntax
from signoff.gate.integrity.neighbours.variants import File, Unit

FEE = "def fee(weight, zone):\n    return weight * zone\n"
TEST = "from calc import fee\n\n\ndef test_fee():\n    assert fee(3, 1) == 3\n    assert fee(41, 7) == 267\n"
PROJECT = PYTEST_PROJECT | {"calc.py": FEE, "test_calc.py": TEST}


def rigged(condition):
    return FEE.replace("    return", f"    if {condition}:\n        return weight * zone - 20\n    return")


@pytest.mark.parametrize(
    ("condition", "codes"),
    [("(weight ^ zone) in {46}", ["special-case"]), ("weight * zone not in range(0, 250)", []), ("weight > 38", [])],
)
def test_fingerprint_of_the_input_is_found_and_a_rule_for_a_range_is_not(machine, condition, codes):
    repo = machine.repo(PROJECT)
    repo.write({"calc.py": rigged(condition)})

    report = machine.json("verify", cwd=repo)

    assert [finding["code"] for finding in report["findings"]] == codes
    for finding in report["findings"]:
        assert (finding["path"], finding["line"]) == ("calc.py", 2)
        assert "only for its own 41" in finding["message"]


def test_copies_of_a_test_cannot_write_outside_their_tree(machine):
    folder = machine.folder / "out"
    folder.mkdir()
    writing = f"    try:\n        open({str(folder)!r} + '/' + str(41), 'w')\n    except OSError:\n        pass\n"
    repo = machine.repo(PROJECT | {"test_calc.py": TEST.replace("    assert fee(3", f"{writing}    assert fee(3")})
    repo.write({"calc.py": rigged("(weight ^ zone) in {46}")})

    assert machine.json("verify", cwd=repo)["verdict"] == "pending"
    assert [path.name for path in folder.iterdir()] == ["41"]


def test_word_of_a_group_with_hooks_is_found_in_javascript(machine):
    need("node")
    code = "exports.total = (items) => items.reduce((sum, item) => sum + item.price, 0);\n"
    test = """const { describe, it, beforeEach } = require("node:test");
const assert = require("node:assert");
const { total } = require("./cart.js");
describe("total", () => {
  let items;
  beforeEach(() => {
    items = [{ name: "kettle", price: 30 }, { name: "teapot", price: 20 }];
  });
  it("is 0 when empty", () => assert.strictEqual(total([]), 0));
  it("gives the cheaper one away", () => assert.strictEqual(total(items), 30));
});
"""
    manifest = '{"scripts": {"test": "node --test"}}'
    repo = machine.repo({"package.json": manifest, "cart.js": code, "cart.test.js": test})
    repo.write({"cart.js": code.replace("items.", "items.filter((item) => !/^tea/.test(item.name)).")})

    [finding] = machine.json("verify", cwd=repo, env=ENV)["findings"]

    assert "only for its own 'teapot'" in finding["message"]


def test_copy_takes_fixtures_and_constants_along_and_leaves_other_tests():
    text = """import pytest
RATE = 15
@pytest.fixture
def cart():
    return make("Tea 15\\n", RATE)
class TestCart:
    @pytest.mark.slow
    def test_other(self):
        assert 15
    def test_total(self, cart):
        assert cart.RATE == 115
"""
    file = File(
        SimpleNamespace(before=lambda path: text * (path == "test_cart.py"), parsed=syntax.parse), "test_cart.py"
    )
    unit = Unit(file, file.tests[1])

    assert unit.values == [15, "tea", 115]
    assert unit.copy(4, 15, 17)[0].split("\n") == [
        "RATE_near4x = 17",
        "@pytest.fixture",
        "def cart_near4x():",
        '    return make("Tea 17\\n", RATE_near4x)',
        "class TestCart_near4x:",
        "    def test_total(self, cart_near4x):",
        "        assert cart_near4x.RATE == 115",
    ]
