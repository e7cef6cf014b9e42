"""The fork parent: keeps spare children ready, enforces their deadlines and buries them.

It has one thread and little memory, since both are copied for every task. It outlives its host
for as long as it has a child at work.
"""

import gc
import math
import os
import select
import signal
import sys
import time
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

from orchestrator.model import spool, wire
from orchestrator.model.jobs import Died
from orchestrator.sdk import runtime
from orchestrator.worker import child, family, watchdog

SPARES = 2
_IGNORED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main() -> None:
    role, folder, pipe, *libraries = sys.argv[1:]
    del sys.argv[1:]
    child.prepare()
    if role == "child":
        watchdog.report_to(int(pipe))
        os.set_inheritable(int(pipe), False)
        child.work(folder)
    if libraries and not _warm(libraries):
        sys.exit(0)  # The host falls back on its plain pool.
    Pool(folder, int(pipe), foreground=role == "foreground").serve()


def _warm(libraries: list[str]) -> bool:
    """Import them, and tell whether children would inherit no thread or open file from them."""
    import psutil

    me = psutil.Process()
    files = me.num_fds()
    try:
        for name in libraries:
            import_module(name)
    except Exception:
        return False
    # Some libraries, OpenBLAS among them, stop their threads at a fork and start them on demand.
    if (pid := os.fork()) == 0:
        os._exit(0)
    os.waitpid(pid, 0)
    return me.num_threads() == 1 and me.num_fds() <= files


class Pool:
    def __init__(self, folder: str, host: int, *, foreground: bool) -> None:
        self._folder = folder
        self._host = host  # A pipe that closes when the host is gone.
        self._foreground = foreground  # Children share the terminal, and so its process group.
        self._forks = runtime.config().forks_tasks
        self._pid = os.getpid()
        self._spares: set[int] = set()
        self._working: set[int] = set()
        self._deadlines: dict[int, tuple[float, str]] = {}
        self._lapsed: set[int] = set()  # Told to stop, because the lease has run out.
        self._killed_for: dict[int, str] = {}
        self._notices, self._notices_in = os.pipe()
        self._signals, self._signals_in = os.pipe()
        self._unread = b""

    def serve(self) -> None:
        for number in _IGNORED:
            signal.signal(number, signal.SIG_IGN)
        for end in (self._notices, self._signals_in):
            os.set_blocking(end, False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(self._signals_in, warn_on_full_buffer=False)
        family.keep_orphans()
        watchdog.report_to(self._notices_in)
        gc.collect()
        gc.freeze()  # Or each child's collector would touch, and so copy, every page.
        pipes = [self._notices, self._signals, self._host]
        while self._host in pipes or self._working or self._spares:
            wait = self._enforce_deadlines()
            if self._working:
                wait = min(self._enforce_lease(), wait or 1)
            if self._host in pipes and len(self._spares) < SPARES:
                wait = 0 if self._fork() else 1
            ready = select.select(pipes, (), (), wait)[0]
            if self._notices in ready:
                self._read_notices()
            if self._signals in ready:
                os.read(self._signals, 4096)
                self._reap()
            if self._host in ready:
                pipes.remove(self._host)  # The host also hangs up on the spares, which then exit.
                for stream in (1, 2):  # Whoever reads the host's output must not wait for us.
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)

    def _fork(self) -> bool:
        try:
            pid = os.fork()
        except OSError as error:
            print(f"Cannot start a process, and will try again: {error}", file=sys.stderr)
            return False
        if pid == 0:
            try:
                self._become_child()
            finally:
                os._exit(1)  # Never fall back into the parent's loop.
        self._spares.add(pid)
        return True

    def _become_child(self) -> NoReturn:
        family.die_with(self._pid)
        if not self._foreground:
            os.setpgid(0, 0)  # One signal reaches all that the task starts, and nothing else.
        signal.set_wakeup_fd(-1)  # Or the task's signals would wake the parent.
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for end in (self._host, self._notices, self._signals, self._signals_in):
            os.close(end)
        if not self._forks:
            os.set_inheritable(self._notices_in, True)
            program = [sys.executable, "-P", "-m", "orchestrator.worker"]
            os.execv(sys.executable, [*program, "child", self._folder, str(self._notices_in)])
        child.work(self._folder)

    def _read_notices(self) -> None:
        with suppress(BlockingIOError):
            *lines, self._unread = (self._unread + os.read(self._notices, 65536)).split(b"\n")
            for line in lines:
                number, word, *rest = line.split(b" ", 3)
                pid = int(number)
                if word == b"working" and pid in self._spares:
                    self._spares.remove(pid)
                    self._working.add(pid)
                elif word == b"deadline" and pid in self._working:
                    self._deadlines[pid] = float(rest[0]), rest[1].decode()

    def _enforce_deadlines(self) -> float | None:
        """Returns the seconds until the next one."""
        if not self._deadlines:
            return None
        now = time.monotonic()
        for pid, (deadline, reason) in list(self._deadlines.items()):
            if deadline <= now:
                self._killed_for[pid] = reason
                os.kill(pid, signal.SIGKILL)  # Not reaped yet, so the pid is still its own.
            if not now < deadline < math.inf:
                del self._deadlines[pid]
        return min([3600, *(deadline - now for deadline, _ in self._deadlines.values())])

    def _enforce_lease(self) -> float:
        """Works even if the host is frozen or dead. Returns the seconds until the next look."""
        now, (stop_at, kill_at) = time.monotonic(), spool.lease(self._folder)
        if now < stop_at:
            return min(1, stop_at - now)
        for pid in self._working - self._lapsed:
            os.kill(pid, signal.SIGTERM)
        self._lapsed = set(self._working)
        for pid in self._working if now >= kill_at else ():
            self._killed_for[pid] = "Its worker lost touch with the database."
            os.kill(pid, signal.SIGKILL)
        return 0.05

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                pid, code = ended[0], os.waitstatus_to_exitcode(ended[1])
                if pid in self._spares or pid in self._working:
                    self._bury(pid, code)

    def _bury(self, pid: int, code: int) -> None:
        self._spares.discard(pid)
        self._working.discard(pid)
        self._deadlines.pop(pid, None)
        killed_for = self._killed_for.pop(pid, None)
        file = spool.child_file(self._folder, pid)
        if code != spool.REPORTED:
            with suppress(OSError):
                os.killpg(pid, signal.SIGKILL)
            family.kill_children(spared=self._spares | self._working)
            # Written last: whoever reads it may start the next attempt.
            with suppress(OSError), open(file, "ab") as out:
                out.write(wire.frame(Died(reason=_cause_of_death(code, killed_for))))
        with suppress(OSError):
            os.unlink(file)


def _cause_of_death(code: int, killed_for: str | None) -> str:
    if killed_for:
        return f"{killed_for} The process did not stop by itself, and was killed."
    if code >= 0:
        return f"The process exited with code {code} before it was done."
    name = signal.Signals(-code).name if -code in set(signal.Signals) else f"signal {-code}"
    hint = ", perhaps for lack of memory" if -code == signal.SIGKILL else ""
    return f"The process was killed by {name}{hint}."
