"""The program that a worker process runs. It answers pickled requests until its input closes."""

import os
import pickle
import queue
import signal
import threading
from collections.abc import Callable
from typing import IO, Any

from slate_agents.problem import UnsuitableError
from slate_bench.entries.entry import Entry
from slate_bench.entries.snapshot import library_fingerprint
from slate_bench.errors import AgentError, UsageError
from slate_bench.evaluation.events import Event, Listener
from slate_bench.execution.job import Job
from slate_bench.execution.machine import describe_machine, require_device
from slate_bench.execution.single import train_and_score
from slate_bench.results.record import Result
from slate_env import collect_logs, make_world
from slate_env.lazy import MissingExtraError


def configure(listener: Listener, entry: Entry, values: dict[str, Any], device: str) -> Entry:
    require_device(device)
    with entry.loaded() as cls:
        return entry.configured(cls, values)


def perform(listener: Listener, job: Job) -> Result:
    if job.run.library != library_fingerprint():
        raise UsageError(
            "a worker's slate-env differs from this command's: install the same one everywhere, "
            "and do not edit it during a run"
        )
    with job.entry.loaded() as cls:
        listener(Event(0.0))  # the time limit starts here, so that it leaves out the imports
        scores = train_and_score(cls, job, listener)
    return job.result(scores=scores, machine=describe_machine(job.run.device))


def main() -> None:
    # The two pipes move aside, so that an agent's print() or input() cannot disturb them.
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    requests: queue.SimpleQueue[tuple[str, tuple[Any, ...]]] = queue.SimpleQueue()
    threading.Thread(target=_read, args=(inbox, requests.put), daemon=True).start()

    def send(message: Any) -> None:
        outbox.write(pickle.dumps(message))
        outbox.flush()

    library_fingerprint()  # now, as the code is imported now
    collect_logs(make_world("SlateSim-v0"), 1)  # loads Numba while a request is on its way
    while True:
        name, arguments = requests.get()
        answers: dict[str, Callable[..., Any]] = {"configure": configure, "perform": perform}
        try:
            send(answers[name](send, *arguments))
        except (UsageError, AgentError, MissingExtraError) as error:
            send(error)
        except UnsuitableError as error:
            send(AgentError(str(error)))
        except BaseException as error:  # an agent's sys.exit() too
            send(AgentError.caused_by(error))


def _read(inbox: IO[bytes], put: Callable[[Any], None]) -> None:
    """Pass requests on. When the parent is gone, however it went, take this process down too."""
    try:
        while True:
            put(pickle.load(inbox))
    finally:
        if hasattr(os, "killpg"):
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(1)


if __name__ == "__main__":
    main()
