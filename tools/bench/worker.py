"""A process for one contender, stopped whenever it has no job.

Thread pools spin for a while after a run. Stopped, they take no core from the next contender.
"""

import ctypes
import faulthandler
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, Self

PR_SET_PDEATHSIG = 1


class JobError(Exception):
    """A job failed, or its process died."""


def _serve(connection: Connection) -> None:
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)  # Never stay behind, stopped.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    faulthandler.enable()
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Standard output is for the tables.
    while True:
        job, arguments = connection.recv()
        try:
            connection.send((job(*arguments), None))
        except Exception as error:  # Each peer has its own kinds.
            connection.send((None, str(error).strip() or repr(error)))


class Worker:
    """Starts with its first job, and afresh after a crash or `close`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.pid = 0

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,))
        self._process.start()
        theirs.close()
        self.pid = self._process.pid or 0

    def submit(self, job: Callable[..., object], *arguments: object) -> None:
        if not self.pid:
            self._start()
        os.kill(self.pid, signal.SIGCONT)
        try:
            self._connection.send((job, arguments))
        except ConnectionError:
            raise self._died() from None

    def result(self) -> Any:
        try:
            value, error = self._connection.recv()
        except (EOFError, ConnectionError):
            raise self._died() from None
        os.kill(self.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        if error:
            raise JobError(f"{self.name}: {error}")
        return value

    def call(self, job: Callable[..., object], *arguments: object) -> Any:
        self.submit(job, *arguments)
        return self.result()

    def _died(self) -> JobError:
        self._process.join()
        self.close()
        return JobError(f"{self.name}: its process ended with status {self._process.exitcode}")

    def close(self) -> None:
        if self.pid:
            self._process.kill()
            self._process.join()
            self._connection.close()
            self.pid = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Workers(dict[str, Worker]):
    """By name, each made on first need."""

    def __missing__(self, name: str) -> Worker:
        return self.setdefault(name, Worker(name))

    def close(self) -> None:
        for worker in self.values():
            worker.close()
