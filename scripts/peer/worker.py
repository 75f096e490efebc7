"""Runs a job of jobs.py in a process of its own, so that a crash or a hang costs one figure."""

import multiprocessing
import os
import sys
import traceback
from multiprocessing.connection import Connection
from typing import Any

from modes import Record


def serve(connection: Connection, name: str, arguments: tuple[Any, ...]) -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # standard output is for the result
    try:
        import jobs  # only workers load PyTorch

        job = getattr(jobs, name)(*arguments)
        connection.send(next(job))
        while True:
            connection.send(job.send(connection.recv()))
    except (EOFError, KeyboardInterrupt):
        pass
    except Exception as error:  # noqa: BLE001 - the parent records any failure and goes on
        traceback.print_exc()
        connection.send({"error": f"{type(error).__name__}: {error}".splitlines()[0][:300]})


class Worker:
    """Starts a job at once. After a failure, every reply is that failure."""

    def __init__(self, name: str, *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(theirs, name, arguments))
        self.process.start()
        theirs.close()
        self.failure: Record = {}

    def send(self, message: Record) -> None:
        try:
            if not self.failure:
                self.connection.send(message)
        except OSError:
            pass  # the reply tells of the process's end

    def reply(self, limit: float) -> Record:
        """Waits at most limit seconds. A failure has the key "error"."""
        if self.failure:
            return self.failure
        try:
            ready = self.connection.poll(max(limit, 0))
            reply: Record = self.connection.recv() if ready else {"error": "ran past --limit"}
        except (EOFError, OSError):
            self.process.join(5)
            reply = {"error": f"the process ended with status {self.process.exitcode}"}
        if "error" in reply:
            self.failure = reply
            self.close()
        return reply

    def close(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()
