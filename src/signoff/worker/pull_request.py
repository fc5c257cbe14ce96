"""Pushes a branch and opens its pull request, with the person's own git and `gh`."""

import subprocess

from signoff.errors import SignoffError
from signoff.git import Repository

_TIMEOUT = 300


def remote(checkout: Repository) -> str:
    names = checkout.text("remote").split()
    preferred = checkout.text("config", "remote.pushDefault", ok=(0, 1)) or ("origin" if "origin" in names else "")
    if not (preferred or len(names) == 1):
        raise SignoffError("A pull request needs one remote to push to. Add `origin`, or set remote.pushDefault.")
    return preferred or names[0]


def propose(checkout: Repository, branch: str, onto: str | None, title: str, body: str) -> str:
    """Returns its address. One that is open already gets the new body."""

    def run(*argv: str, input: str = "") -> str:
        env = {**checkout.env, "GIT_TERMINAL_PROMPT": "0", "GH_PROMPT_DISABLED": "1"}
        try:
            done = subprocess.run(
                argv, cwd=checkout.root, env=env, input=input, capture_output=True, text=True, timeout=_TIMEOUT
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise SignoffError(f"`{argv[0]}` did not work: {error}") from None
        if done.returncode:
            raise SignoffError(f"`{' '.join(argv[:3])}` failed: {done.stderr.strip()[-1000:]}")
        return done.stdout.strip()

    target = remote(checkout)
    run("git", "push", "--", target, f"refs/heads/{branch}:refs/heads/{branch}")
    if url := run("gh", "pr", "list", f"--head={branch}", "--json=url", "--jq=.[0].url // empty"):
        run("gh", "pr", "edit", url, "--body-file=-", input=body)
        return url
    # Without a base, gh takes the default branch, which is right when the starting branch was never pushed.
    base = [f"--base={onto}"] if onto and checkout.resolve(f"refs/remotes/{target}/{onto}") else []
    created = run("gh", "pr", "create", f"--head={branch}", *base, f"--title={title}", "--body-file=-", input=body)
    return created.rpartition("\n")[2]
