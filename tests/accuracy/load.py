# SPDX-License-Identifier: BSD-2-Clause
"""What is done to a server during a case. Each actor runs on a thread of its own."""
import ctypes
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Optional, Union

import clients

SYS_PROCESS_MADVISE = 440
MADV_PAGEOUT = 21


@dataclass
class Run:
    protocol: str
    pid: int
    address: str
    attached: threading.Event = field(default_factory=threading.Event)
    over: threading.Event = field(default_factory=threading.Event)

    def connect(self) -> closing:
        return closing(clients.connect(self.protocol, self.address))

    def wait_until(self, seconds_after_attach: Optional[float]) -> None:
        if seconds_after_attach is not None:
            self.attached.wait()
            self.over.wait(seconds_after_attach)


Actor = Callable[[Run], None]
# A request, in which {n} is a number from 1 to 100,000; or the seconds to stay idle.
Step = Union[str, float]


def take_steps(run: Run, connection: clients.Connection, steps: tuple[Step, ...]) -> None:
    for step in steps:
        if isinstance(step, str):
            connection.ask(step.replace("{n}", str(random.randint(1, 100_000))))
        else:
            run.over.wait(step)


def repeat(*steps: Step, pause: float = 0.15, times: int = 1, at: Optional[float] = None) -> list[Actor]:
    """That many connections take the steps again and again, with pauses of that mean length."""
    def act(run: Run) -> None:
        with run.connect() as connection:
            run.wait_until(at)
            while not run.over.wait(pause * random.uniform(0.5, 1.5)):
                take_steps(run, connection, steps)

    return [act] * times


def steady(*steps: Step, pause: float = 0.004) -> list[Actor]:
    return repeat(*steps, pause=pause, times=3)


def once(*steps: Step, at: Optional[float] = None) -> list[Actor]:
    """With no time, it is before the attach."""
    def act(run: Run) -> None:
        with run.connect() as connection:
            run.wait_until(at)
            take_steps(run, connection, steps)

    return [act]


def reconnecting(*steps: Step, pause: float) -> list[Actor]:
    def act(run: Run) -> None:
        while not run.over.wait(pause * random.uniform(0.5, 1.5)):
            with run.connect() as connection:
                take_steps(run, connection, steps)

    return [act]


def slow_sender(*pieces: str) -> list[Actor]:
    """It sends a request in those pieces, 20 ms apart."""
    def act(run: Run) -> None:
        while not run.over.wait(0.1):
            with socket.create_connection(("127.0.0.1", int(run.address))) as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for piece in pieces:
                    time.sleep(0.02)
                    connection.sendall(piece.encode())
                assert connection.recv(1 << 16)

    return [act]


def slow_reader(path: str) -> list[Actor]:
    def act(run: Run) -> None:
        while not run.over.wait(0.1):
            with socket.socket() as connection:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 64 << 10)
                connection.connect(("127.0.0.1", int(run.address)))
                connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
                while connection.recv(128 << 10, socket.MSG_WAITALL):
                    time.sleep(0.003)

    return [act]


def stop_signal(at: float, seconds: float) -> list[Actor]:
    def act(run: Run) -> None:
        run.wait_until(at)
        os.kill(run.pid, signal.SIGSTOP)
        time.sleep(seconds)
        os.kill(run.pid, signal.SIGCONT)

    return [act]


def neighbour(per_cpu: int, at: Optional[float] = None) -> list[Actor]:
    """Processes called "transcode" spin, each in a session of its own, as other services would be."""
    def act(run: Run) -> None:
        spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: sum(range(100000))"
        with tempfile.TemporaryDirectory() as folder:
            os.symlink(sys.executable, f"{folder}/transcode")
            run.wait_until(at)
            hogs = [subprocess.Popen([f"{folder}/transcode", "-Sc", spin], start_new_session=True)
                    for _ in range(per_cpu * len(os.sched_getaffinity(0)))]
            run.over.wait()
            for hog in hogs:
                hog.kill()
                hog.wait()

    return [act]


def disk_neighbour() -> list[Actor]:
    """It writes and syncs 16 MB again and again, beside the servers' files."""
    def act(run: Run) -> None:
        with tempfile.TemporaryFile(dir="/var/tmp") as backup:
            while not run.over.wait(0.05):
                os.pwrite(backup.fileno(), bytes(16 << 20), 0)
                os.fsync(backup.fileno())

    return [act]


def cpu_controller() -> Optional[Path]:
    """Our own cgroup, if a child of it can be given a CPU quota with no change to anything else."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        folder = Path(f"/sys/fs/cgroup/{controllers}{path}")
        enabled = folder / "cgroup.subtree_control"
        if "cpu" in (enabled.read_text().split() if enabled.exists() else controllers.split(",")):
            return folder
    return None


def cpu_quota(milliseconds: int) -> list[Actor]:
    """The server's process gets that much in every 100 ms, in a cgroup that holds nothing else."""
    def act(run: Run) -> None:
        parent = cpu_controller()
        group = Path(tempfile.mkdtemp(dir=parent, prefix="accuracy-"))
        try:
            limit = group / "cpu.max" if (group / "cpu.max").exists() else group / "cpu.cfs_quota_us"
            limit.write_text(str(milliseconds * 1000))
            (group / "cgroup.procs").write_text(str(run.pid))
            run.over.wait()
        finally:
            for pid in (group / "cgroup.procs").read_text().split():
                (parent / "cgroup.procs").write_text(pid)
            group.rmdir()

    return [act]


def paging_out(file: str) -> list[Actor]:
    """The kernel reclaims the server's pages of that file again and again, as if short of memory."""
    def act(run: Run) -> None:
        maps = Path(f"/proc/{run.pid}/maps").read_text().splitlines()
        mapping = next(line for line in maps if line.endswith(f"/{file}"))
        start, end = (int(address, 16) for address in mapping.split()[0].split("-"))
        pages = (ctypes.c_size_t * 2)(start, end - start)
        pidfd = os.pidfd_open(run.pid)
        while not run.over.wait(0.05):
            assert ctypes.CDLL(None).syscall(SYS_PROCESS_MADVISE, pidfd, pages, 1, MADV_PAGEOUT, 0) > 0
        os.close(pidfd)

    return [act]
