"""Real git repositories for tests."""

import subprocess
from pathlib import Path

BUGGY = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
PYTEST_PROJECT = {
    "calc.py": BUGGY,
    "test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n",
    "pytest.ini": "[pytest]\n",
}
QUICK_PROJECT = {"state": "broken\n", "signoff.toml": '[checks.state]\ncommand = "cat state; grep -q fixed state"\n'}
"""Its one check is instant, and passes once `state` says fixed."""
FIX = {"write": {"state": "fixed\n"}}


class Repo:
    def __init__(self, root: Path):
        self.root = root

    @classmethod
    def create(cls, root: Path, files: dict[str, str] | None = None):
        root.mkdir(parents=True)
        repo = cls(root)
        repo.git("init", "--quiet", "--initial-branch=main")
        if files:
            repo.commit(files)
        return repo

    def git(self, *args, check=True) -> str:
        identity = ["-c", "user.name=Test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
        done = subprocess.run(["git", *identity, *args], cwd=self.root, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def write(self, files: dict[str, str | bytes | None]):
        """None deletes a file."""
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)

    def commit(self, files=None, message="Change") -> str:
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self.git("rev-parse", "HEAD")

    def files(self, revision: str) -> set[str]:
        return set(self.git("ls-tree", "-r", "-z", "--name-only", revision).split("\0")) - {""}

    def everything(self):
        """All that a run must leave alone: files, index, HEAD, configuration, hooks, and refs that are not its own."""
        paths = [path for path in self.root.rglob("*") if path.is_file()]
        ours = (".git/objects", ".git/refs", ".git/logs")
        files = {str(p): p.read_bytes() for p in paths if not str(p.relative_to(self.root)).startswith(ours)}
        return files, [ref for ref in self.git("for-each-ref").splitlines() if "signoff/" not in ref]
