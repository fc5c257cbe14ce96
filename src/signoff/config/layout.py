"""Which folders of a repository hold its projects, where no manifest says so."""

import re

DEPTH = 2
NODE_LOCKFILES = {
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
"""Each marks the root of a project, and names its package manager."""
_ASIDE = re.compile(
    r"(^|/)(\.[^/]+|_*(tests?|testing|testdata|fixtures?|examples?|samples?|demos?|templates?|benchmarks?|docs?|e2e"
    r"|vendor|third.party|playgrounds?|node.modules|fuzz)_*)(/|$)"
)


def is_project(folder: str, depth: int = DEPTH) -> bool:
    """Whether a manifest in this folder below the root is the repository's own, rather than an example or test data."""
    return folder.count("/") < depth and not _ASIDE.search(folder)
