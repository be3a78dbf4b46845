"""One command in one bubblewrap sandbox. Every process that it starts ends with it."""

import asyncio
import os
import re
import signal
import stat
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

from runner.episode.sandboxes import Bounds, SandboxLost
from runner.episode.trees import NOBODY, drops_root, outgrows

OUTPUT_BYTES = 10_000_000
_METER_SECONDS = 0.1

_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    *("--uid", "1000", "--gid", "1000", "--hostname", "sandbox"),
    # As process 1, the shell takes everything with it before bubblewrap reports that it has gone.
    *("--as-pid-1", "--die-with-parent", "--new-session", "--clearenv"),
    *("--setenv", "PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"),
    *("--setenv", "HOME", "/tmp", "--setenv", "USER", "agent", "--setenv", "LANG", "C.UTF-8"),
    *("--setenv", "PYTHONDONTWRITEBYTECODE", "1", "--proc", "/proc", "--dev", "/dev"),
)

# Limits are set inside, where the kernel counts this sandbox's processes alone (dash spells that one -p).
# The dot says that they hold, and cannot be written if the runner died while the sandbox was being built.
_PROLOGUE = """\
{{ ulimit -u {processes} || ulimit -p {processes}; }} 2>/dev/null &&
ulimit -c 0 && ulimit -d {memory_kb} && ulimit -f {disk_blocks} && printf . || exit
{{ echo 1000 >/proc/self/oom_score_adj; }} 2>/dev/null
umask 022
if [ -x /bin/bash ]; then /bin/bash -c -- "$1"; else /bin/sh -c -- "$1"; fi
exit $?"""

# `nobody` may have no way down to the scratch folder, so it is shown at /mnt, in a private mount namespace.
_AS_NOBODY = (
    f'mount -n --bind "$0" /mnt && exec setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups "$@"'
)


@dataclass(frozen=True)
class Finished:
    exit: int
    stdout: bytes
    stderr: bytes
    limit: str | None  # time, memory, disk or output, if that is why it was stopped
    seconds: float

    @property
    def succeeded(self) -> bool:
        return self.exit == 0 and self.limit is None

    @property
    def ending(self) -> str:
        if self.limit:
            return f"passed the limit on {self.limit}"
        said = self.stderr[-300:].decode(errors="replace").strip()
        return f"exited with {self.exit}{f': {said}' if said else ''}"


@dataclass(frozen=True)
class Sandbox:
    """What a command sees. The host folders all lie under `base`."""

    base: Path
    system: Sequence[str | Path]  # bubblewrap's arguments for the read-only system
    workspace: Path
    tmp: Path
    read_only: Mapping[str, Path]
    bounds: Bounds

    async def run(self, command: str, seconds: float, stdin: str = "", *, merged: bool = False) -> Finished:
        """`merged` sends standard error to standard output, as a terminal would show them."""
        began = time.monotonic()
        with ExitStack() as stack:
            try:
                # Or an agent could close its own workspace, and have its failure read as the sandbox's.
                self.workspace.chmod(self.workspace.stat().st_mode | stat.S_IRWXU)
                process = _Process(stack, self, command, stdin, merged)
            except OSError as error:
                raise SandboxLost("sandbox_lost", f"bubblewrap did not start: {error}") from None
            limit = await self._supervise(process, began + seconds)
            return process.finished(limit, time.monotonic() - began)

    async def _supervise(self, process: _Process, deadline: float) -> str | None:
        limit, pause = None, _METER_SECONDS
        ends = [pipe.ended for pipe in process.pipes]
        while (await asyncio.wait(ends, timeout=pause))[1]:
            now = time.monotonic()
            if process.status.ended.done():
                process.kill()  # bubblewrap itself has gone, and must leave nothing behind
            elif process.stdout.data:
                if limit is None and (process.stdout.flooded or process.stderr.flooded):
                    limit = "output"
                limit = limit or (
                    "time" if now >= deadline else await asyncio.to_thread(self._meter, process)
                )
                if limit:
                    process.stop()
            elif now >= deadline + 30:
                raise SandboxLost("sandbox_lost", "bubblewrap did not start in time")
            # A large tree is measured less often, so that measuring never takes most of a core.
            pause = max(_METER_SECONDS, min(4 * (time.monotonic() - now), deadline - time.monotonic()))
        return limit

    def _meter(self, process: _Process) -> str | None:
        """The kernel limits each process and each file. This limits their sums."""
        # Resident sizes are quick to read but count shared pages many times, so they only rule a breach out.
        limit = self.bounds.memory_bytes
        if process.memory("status", b"RssAnon|RssShmem") > limit:  # noqa: SIM102
            if process.memory("smaps_rollup", b"Pss_Anon|Pss_Shmem") > limit:
                return "memory"
        return "disk" if outgrows([self.workspace, self.tmp], self.bounds.disk_bytes) else None

    def arguments(self, command: str, status: int) -> list[str]:
        prologue = _PROLOGUE.format(
            processes=self.bounds.processes,
            memory_kb=self.bounds.memory_bytes // 1024,
            disk_blocks=self.bounds.disk_bytes // 512 + 1,
        )
        parts: list[str | Path] = ["bwrap", *_ISOLATION, "--json-status-fd", str(status), *self.system]
        parts += ["--bind", self.workspace, "/workspace", "--bind", self.tmp, "/tmp"]
        parts += ["--size", str(self.bounds.memory_bytes // 4), "--tmpfs", "/dev/shm"]
        for inside, folder in self.read_only.items():
            parts += ["--ro-bind", folder, inside]
        parts += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/workspace"]
        parts += ["/bin/sh", "-c", prologue, "sandbox", command]
        if not drops_root():
            return [str(part) for part in parts]
        moved = (f"/mnt/{part.relative_to(self.base)}" if isinstance(part, Path) else part for part in parts)
        return ["unshare", "--mount", "sh", "-c", _AS_NOBODY, str(self.base), *moved]


class _Pipe:
    def __init__(self, stack: ExitStack, after_spawn: ExitStack) -> None:
        self._loop = asyncio.get_running_loop()
        self._reader, self.writer = os.pipe()
        after_spawn.callback(os.close, self.writer)
        stack.callback(os.close, self._reader)
        stack.callback(self._loop.remove_reader, self._reader)
        os.fchmod(self.writer, 0o666)  # so that `nobody` can open /dev/stdout
        self.data = bytearray()
        self.ended: asyncio.Future[None] = self._loop.create_future()
        self._loop.add_reader(self._reader, self._read)

    @property
    def flooded(self) -> bool:
        return len(self.data) > OUTPUT_BYTES

    def _read(self) -> None:
        chunk = os.read(self._reader, 1 << 16)
        self.data += chunk
        if not chunk or self.flooded:
            self._loop.remove_reader(self._reader)
            self.ended.set_result(None)


class _Process:
    def __init__(self, stack: ExitStack, sandbox: Sandbox, command: str, stdin: str, merged: bool) -> None:
        with ExitStack() as after_spawn:
            self.status, self.stdout = _Pipe(stack, after_spawn), _Pipe(stack, after_spawn)
            self.stderr = self.stdout if merged else _Pipe(stack, after_spawn)
            self.pipes = {self.status, self.stdout, self.stderr}
            # Portable builds of Python lack `os.memfd_create`.
            source = after_spawn.enter_context(TemporaryFile())
            os.fchmod(source.fileno(), 0o666)  # so that `nobody` can open /dev/stdin
            source.write(stdin.encode())
            source.seek(0)
            # Its own session keeps the first Ctrl-C, which lets work in flight land, from reaching it.
            self._bubblewrap = subprocess.Popen(
                sandbox.arguments(command, self.status.writer),
                stdin=source,
                stdout=self.stdout.writer,
                stderr=self.stderr.writer,
                pass_fds=[self.status.writer],
                env={"PATH": os.environ.get("PATH", os.defpath)},
                cwd="/",
                start_new_session=True,
            )
        stack.callback(self.kill)

    def _reported(self, name: bytes) -> int | None:
        found = re.search(b'"%s": (\\d+)\\D' % name, self.status.data)
        return int(found[1]) if found else None

    def stop(self) -> None:
        """Ends process 1, and so all the rest. Bubblewrap lives to report it."""
        if (child := self._reported(b"child-pid")) and self._reported(b"exit-code") is None:
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)

    def kill(self) -> None:
        if self._bubblewrap.returncode is None:
            self.stop()
            with suppress(ProcessLookupError):
                os.killpg(self._bubblewrap.pid, signal.SIGKILL)
            self._bubblewrap.wait()

    def memory(self, file: str, fields: bytes) -> int:
        kilobytes = 0
        with suppress(OSError):
            for path in Path(f"/proc/{self._reported(b'child-pid')}/root/proc").glob(f"[0-9]*/{file}"):
                with suppress(OSError):
                    sizes = re.findall(b"^(?:%s):\\s+(\\d+)" % fields, path.read_bytes(), re.MULTILINE)
                    kilobytes += sum(map(int, sizes))
        return kilobytes * 1024

    def finished(self, limit: str | None, seconds: float) -> Finished:
        code = self._reported(b"exit-code")
        if code is None or not self.stdout.data.startswith(b"."):
            said = (
                "" if self.stdout.data.startswith(b".") else self.stderr.data[-500:].decode(errors="replace")
            )
            raise SandboxLost("sandbox_lost", said.strip() or "the sandbox was ended from outside")
        if self.stdout.flooded or self.stderr.flooded:
            limit = limit or "output"
        stderr = b"" if self.stderr is self.stdout else bytes(self.stderr.data)
        return Finished(code, bytes(self.stdout.data[1:]), stderr, limit, seconds)
