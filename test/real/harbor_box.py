"""A stand-in for Harbor's containers, made with util-linux.

It has its own root folder and processes, this machine's /usr to read, and its
network. As in Docker, commands are root, cannot make namespaces, and have a first
process that reaps nothing. It has no certificate authorities.
"""

# Harbor has no types, and is not installed where this is checked.
# mypy: allow-subclassing-any, disable-error-code="import-not-found, import-untyped"

import asyncio
import shutil
from asyncio.subprocess import DEVNULL, PIPE
from pathlib import Path

from harbor.environments.base import BaseEnvironment, ExecResult

ENTER = """
cd "$1"
mkdir -p usr dev proc etc root app logs/agent logs/verifier logs/artifacts
mkdir -m 1777 tmp
for name in bin sbin lib lib64; do ln -s usr/$name $name; done
echo root:x:0:0::/root:/bin/bash >etc/passwd
mount --bind -o ro /usr usr
for name in null zero urandom; do touch dev/$name; mount --bind /dev/$name dev/$name; done
ln -s /proc/self/fd dev/fd
mount -t proc proc proc
exec /usr/sbin/chroot . sh -c 'echo ready; exec sleep infinity'
"""


class Box(BaseEnvironment):
    @staticmethod
    def type() -> str:
        return "box"

    def _validate_definition(self) -> None:
        """A task needs no image here."""

    def _outside(self, path: str) -> Path:
        return Path(self.trial_paths.trial_dir, "root", path.lstrip("/"))

    async def start(self, force_build: bool) -> None:
        self._outside("/").mkdir()
        self._keeper = await asyncio.create_subprocess_exec(
            *["unshare", "--map-root-user", "--mount", "--pid", "--kill-child"],
            *["sh", "-ec", ENTER, "sh", str(self._outside("/"))],
            stdin=DEVNULL,
            stdout=PIPE,
        )
        assert self._keeper.stdout and await self._keeper.stdout.readline()
        pid = self._keeper.pid
        self._first = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()

    async def stop(self, delete: bool) -> None:
        self._keeper.kill()
        await self._keeper.wait()

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        image = {"PATH": "/usr/bin:/bin", "HOME": "/root"}
        process = await asyncio.create_subprocess_exec(
            *["nsenter", "--target", self._first, "--preserve-credentials"],
            *["--user", "--mount", "--pid", "--root"],
            *["env", "--chdir", cwd or self.task_env_config.workdir or "/"],
            *["setpriv", "--bounding-set=-sys_admin", "bash", "-c", command],
            env=image | (self._merge_env(env) or {}),
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
        )
        stdout, stderr = await asyncio.wait_for(process.communicate(), timeout_sec)
        return ExecResult(
            stdout=stdout.decode(),
            stderr=stderr.decode(),
            return_code=process.returncode,
        )

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        shutil.copy(source_path, self._outside(target_path))

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        shutil.copytree(source_dir, self._outside(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        shutil.copy(self._outside(source_path), target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        shutil.copytree(self._outside(source_dir), target_dir, dirs_exist_ok=True)
