"""A machine with a mount namespace of its own, in which a folder can be a small disk, or read-only."""

import shlex
import shutil
import subprocess
from pathlib import Path

from support.machine import SIGNOFF, Machine
from support.offline import unavailable
from support.repos import Repo


class SmallDisks(Machine):
    def __init__(self, folder: Path):
        if not (shutil.which("unshare") and shutil.which("nsenter")):
            unavailable("small disks need `unshare` and `nsenter`")
        super().__init__(folder)
        holder = ["unshare", "--user", "--map-root-user", "--mount", "--uts", "sh", "-c", "echo; read _"]
        self._holder = subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not self._holder.stdout.readline():
            unavailable("this system does not let us make a mount namespace")
        self._enter = [shutil.which("nsenter"), f"--target={self._holder.pid}", "-U", "-m", "-u"]
        self._enter.append("--preserve-credentials")

    def seen(self, path: Path) -> Path:
        """The path by which the test reaches what the commands see there."""
        return Path(f"/proc/{self._holder.pid}/root{path}")

    def sh(self, command: str, cwd=None) -> str:
        script = f"cd {shlex.quote(str(cwd or self.folder))} && {command}"
        done = subprocess.run([*self._enter, "sh", "-c", script], capture_output=True, text=True, env=self.env)
        assert not done.returncode, done.stderr
        return done.stdout.strip()

    def shrink(self, folder: Path, size="24m"):
        """Puts the folder, with what it holds, on a disk of its own."""
        self.sh(f"mount -t tmpfs -o size={size} small {shlex.quote(str(folder))}")
        shutil.copytree(folder, self.seen(folder), symlinks=True, dirs_exist_ok=True)

    def freeze(self, folder: Path):
        self.sh(f"mount --bind -o ro {shlex.quote(str(folder))} {shlex.quote(str(folder))}")

    def fill(self, folder: Path):
        self.sh("! cat /dev/zero >> filler", folder)

    def free(self, folder: Path):
        self.sh("rm filler", folder)

    def start(self, *args, cwd=None, env=None, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        cwd = cwd.root if isinstance(cwd, Repo) else cwd or self.folder
        argv = [*self._enter, "env", "-C", cwd, SIGNOFF, *args]
        return subprocess.Popen(argv, env=self.env | (env or {}), text=True, **pipes)

    def close(self):
        super().close()
        self._holder.communicate()
