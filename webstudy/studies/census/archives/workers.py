"""Runs the counting in this process, on this machine's cores, or on a Dask cluster."""

import gc
import logging
import os
import pickle
import re
import signal
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import lru_cache, partial
from hashlib import sha256
from typing import TYPE_CHECKING, Any, TypeVar

from webstudy.runs.errors import CannotContinue
from webstudy.runs.waits import LISTENER, Waits

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Task = TypeVar("Task")
Result = TypeVar("Result")

_POLL_SECONDS = 0.2
_CLUSTER_POLL_SECONDS = 1
_SENTENCE_END = r"\.\s|\n"


class WorkerPool:
    """Runs tasks on a Dask cluster if one is named, and otherwise on this machine.

    No process is started, and no connection is made, until there is work for it.
    """

    def __init__(self, processes: int, cluster: str, timeout: float, waits: Waits) -> None:
        """If `processes` is 0, there is one for each core that this process may use.

        `waits` learns why workers are held up, and when a cluster has none.
        """
        self._processes = processes
        self._cluster = cluster
        self._timeout = timeout
        self._executor: Executor | None = None
        self._client: Any = None
        self._pickled: dict[object, bytes] = {}
        self._running: set[Future[Any]] = set()
        self._starting = threading.Lock()
        self._is_closed = threading.Event()
        self._waits = waits
        self._topic = f"webstudy-waits-{uuid.uuid4()}"
        self._cluster_watcher = threading.Thread(target=self._watch_cluster, daemon=True)

    @property
    def is_parallel(self) -> bool:
        """True if tasks can run outside this process."""
        return bool(self._cluster) or self._cores() > 1

    def can_read_whole_files(self, files: int) -> bool:
        """True if that many local files keep all workers busy when each reads whole files."""
        return not self._cluster and 1 < self._cores() <= files // 2

    def concurrency(self) -> int:
        """Gives the number of tasks that can run at the same time just now."""
        if self._client:  # workers come and go
            return sum(self._client.nthreads().values())
        return self._cores() if self._executor else 1

    def submit(self, call: Callable[[Task], Result], task: Task, is_small: bool) -> Future[Result]:
        """Has a worker run `call(task)`.

        Without a cluster, it is run here and now if there is only one core, or if the task is small
        and no worker has been started yet.
        """
        if not (self._executor or self._cluster) and (is_small or not self.is_parallel):
            done = Future[Result]()
            done.set_result(call(task))
            return done
        with self._starting:
            if self._is_closed.is_set():
                raise CannotContinue("the run has ended")
            if not self._executor:
                self._executor = self._connect() if self._cluster else self._start_processes()
            if call not in self._pickled:
                self._pickled[call] = pickle.dumps(call)
            work = partial(_run, self._pickled[call], task)
            if self._cluster:
                work = partial(_run_on_dask, self._topic, work)
                # Dask shuts down a worker that cannot unpickle a task, so the task unpickles.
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
        self._is_closed.set()
        if self._client:
            if self._cluster_watcher.is_alive():
                self._cluster_watcher.join(timeout=2)
            self._client.close(timeout=2)
        elif self._executor:
            with self._starting:
                self._executor.shutdown(kill_workers=bool(self._running))  # type: ignore[call-arg]

    def _cores(self) -> int:
        if not self._processes:
            import loky

            self._processes = loky.cpu_count()
        return self._processes

    def _start_processes(self) -> Executor:
        # Unlike the standard pool, it does not run Scrapy's command again in each process.
        from multiprocessing import Pipe

        import loky

        # A queue has a lock, which a worker that is killed may leave held.
        receiver, sender = Pipe(duplex=False)
        threading.Thread(target=self._relay_waits, args=[receiver], daemon=True).start()
        pool: Executor = loky.ProcessPoolExecutor(
            self._cores(), initializer=_set_up_pool_worker, initargs=[os.getpid(), sender]
        )
        return pool

    def _relay_waits(self, pipe: "Connection") -> None:
        """Passes on the reasons for waiting that worker processes send through the pipe."""
        with pipe, suppress(EOFError, OSError):
            while not self._is_closed.is_set():
                if pipe.poll(_POLL_SECONDS):
                    self._waits.note(*pipe.recv())

    def _watch_cluster(self) -> None:
        """Reports a cluster that has no workers, since its tasks would wait in silence."""
        why = f"waiting for a worker: the cluster at {self._cluster} has none"
        while not self._is_closed.wait(_CLUSTER_POLL_SECONDS):
            with suppress(Exception):  # the tasks report a scheduler that has failed
                has_no_workers = not self._client.nthreads()
                if has_no_workers:
                    self._waits.clear()
                self._waits.note(self._cluster, why if has_no_workers else "")

    def _connect(self) -> Executor:
        import distributed

        for name in ("distributed", "distributed.client", "tornado.application"):
            logging.getLogger(name).setLevel(logging.CRITICAL)  # we say what went wrong
        try:
            client = distributed.Client(self._cluster, timeout=self._timeout, set_as_default=False)
        except (OSError, ValueError) as error:
            raise CannotContinue(f"no Dask scheduler answers at {self._cluster}: {error}") from None
        self._client = client
        client.subscribe_topic(self._topic, lambda event: self._waits.note(*event[1]))
        self._cluster_watcher.start()
        try:
            client.wait_for_workers(1, timeout=self._timeout)
        except TimeoutError:
            raise CannotContinue(f"the cluster at {self._cluster} has no workers") from None
        executor: Executor = client.get_executor(pure=False)
        return executor


def _run(pickled_call: bytes, task: object) -> Any:
    return _unpickled(pickled_call)(task)


# The call holds the classifier's model, which is too slow to unpickle for each task.
_unpickled = lru_cache(maxsize=4)(pickle.loads)


def _run_on_dask(topic: str, work: Callable[[], Result]) -> Result:
    """Runs a task on a Dask worker, and publishes its reasons for waiting under `topic`."""
    from multiprocessing import current_process

    import distributed

    # A daemon may start no process. Ours, for heavy pages, ends by itself when its parent does.
    current_process().daemon = False
    worker = distributed.get_worker()
    token = LISTENER.set(lambda what, why: worker.log_event(topic, [what, why]))
    try:
        return work()
    finally:
        LISTENER.reset(token)


def _set_up_pool_worker(parent: int, pipe: "Connection") -> None:
    def send_wait(what: str, why: str) -> None:
        # Only short messages are sure not to mix with another worker's, and a URL may be long.
        with suppress(OSError):
            pipe.send((sha256(what.encode()).hexdigest(), why))

    set_up_worker(parent)
    LISTENER.set(send_wait)


def set_up_worker(parent: int) -> None:
    """Makes a worker leave Ctrl-C to its parent, and exit by itself if the parent is killed."""

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(_POLL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.freeze()
    gc.set_threshold(10_000)
    threading.Thread(target=exit_with_parent, daemon=True).start()
