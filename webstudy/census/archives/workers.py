"""Runs the counting in this process, on this machine's cores, or on a Dask cluster."""

import gc
import logging
import os
import pickle
import re
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor, Future
from functools import lru_cache, partial
from typing import Any, TypeVar

from webstudy.runs.errors import CannotContinue

Task = TypeVar("Task")
Result = TypeVar("Result")

_SECONDS_BETWEEN_CHECKS = 0.2
_SENTENCE_END = r"\.\s|\n"


class Workers:
    """Runs tasks on a Dask cluster if one is named, and otherwise on this machine.

    No process is started, and no connection is made, until there is work for it.
    """

    def __init__(self, processes: int, cluster: str, timeout: float) -> None:
        """If `processes` is 0, there is one for each core that this process may use."""
        self._processes, self._cluster, self._timeout = processes, cluster, timeout
        self._executor: Executor | None = None
        self._client: Any = None
        self._pickled: dict[object, bytes] = {}
        self._running: set[Future[Any]] = set()
        self._starting, self._is_closed = threading.Lock(), False

    @property
    def are_others(self) -> bool:
        """Whether tasks can run anywhere other than in this process."""
        return bool(self._cluster) or self._cores() > 1

    def can_share_out(self, files: int) -> bool:
        """Says whether that many local files keep all workers busy, if each reads whole files."""
        return not self._cluster and 1 < self._cores() <= files // 2

    def at_once(self) -> int:
        """Gives the number of tasks that can run at the same time just now."""
        if self._client:  # workers come and go
            return sum(self._client.nthreads().values())
        return self._cores() if self._executor else 1

    def submit(self, call: Callable[[Task], Result], task: Task, is_small: bool) -> Future[Result]:
        """Has a worker run `call(task)`.

        Without a cluster, it is run here and now if there is only one core, or if the task is small
        and no worker has been started yet.
        """
        if not (self._executor or self._cluster) and (is_small or not self.are_others):
            done = Future[Result]()
            done.set_result(call(task))
            return done
        with self._starting:
            if self._is_closed:
                raise CannotContinue("the run has ended")
            if not self._executor:
                self._executor = self._connect() if self._cluster else self._pool()
            if call not in self._pickled:
                self._pickled[call] = pickle.dumps(call)
            work = partial(_run, self._pickled[call], task)
            if self._cluster:
                # Dask shuts down a worker that cannot unpickle a task, so our task does that part.
                future = self._executor.submit(lambda x: pickle.loads(x)(), pickle.dumps(work))
            else:
                future = self._executor.submit(work)
            self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future

    def explain(self, error: BaseException) -> CannotContinue:
        """Turns the error of a failed task into a message of one line for the user."""
        cause = f"{type(error).__name__}: {re.split(_SENTENCE_END, str(error))[0]}".rstrip(": ")
        if self._cluster:
            advice = "its scheduler must be up, and its workers have this version of webstudy"
            return CannotContinue(f"the cluster at {self._cluster} failed ({cause}): {advice}")
        return CannotContinue(f"a worker process failed ({cause})")

    def close(self) -> None:
        """Leaves the cluster, or ends the worker processes without waiting for their tasks."""
        self._is_closed = True
        if self._client:
            self._client.close(timeout=2)
        elif self._executor:
            with self._starting:
                self._executor.shutdown(kill_workers=bool(self._running))  # type: ignore[call-arg]

    def _cores(self) -> int:
        if not self._processes:
            import loky

            self._processes = loky.cpu_count()
        return self._processes

    def _pool(self) -> Executor:
        # Unlike the standard pool, it does not run Scrapy's command again in each process.
        import loky

        pool: Executor = loky.ProcessPoolExecutor(
            self._cores(), initializer=set_up_worker, initargs=[os.getpid()]
        )
        return pool

    def _connect(self) -> Executor:
        import distributed

        for name in ("distributed", "distributed.client", "tornado.application"):
            logging.getLogger(name).setLevel(logging.CRITICAL)  # we say what went wrong
        try:
            client = distributed.Client(self._cluster, timeout=self._timeout, set_as_default=False)
        except (OSError, ValueError) as error:
            raise CannotContinue(f"no Dask scheduler answers at {self._cluster}: {error}") from None
        self._client = client
        try:
            client.wait_for_workers(1, timeout=self._timeout)
        except TimeoutError:
            raise CannotContinue(f"the cluster at {self._cluster} has no workers") from None
        executor: Executor = client.get_executor(pure=False)
        return executor


def _run(pickled_call: bytes, task: object) -> Any:
    return _unpickled(pickled_call)(task)


# A call brings the model with it, which is too big to build anew for each task.
_unpickled = lru_cache(maxsize=4)(pickle.loads)


def set_up_worker(parent: int) -> None:
    """Makes a worker leave Ctrl-C to its parent, and exit by itself if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_SECONDS_BETWEEN_CHECKS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()
    gc.set_threshold(10_000)
    threading.Thread(target=watch, daemon=True).start()
