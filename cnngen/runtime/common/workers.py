"""Runs a function over many files on every core, with a progress bar."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing.connection import wait
from typing import Any, TypeVar

from tqdm import tqdm

from .errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

FEWEST_FOR_THREADS = 32
FEWEST_FOR_PROCESSES = 4000  # small files hold the GIL for most of their time, but a spawned process is slow to start
MOST_WORKERS = 16
THREAD_CHUNK = 4  # handing work to a thread costs little, and small chunks keep them all busy
CHUNKS_AHEAD = 3  # for each worker


def each(
    function: Callable[[Item], Result], items: Sequence[Item], title: str, *, pool: bool = True, chunk: int = 64
) -> Generator[Result, None, None]:
    """Yields `function(item)` for each item in order, working only a few chunks ahead. The function must pickle."""
    workers = min(_cores(), MOST_WORKERS)
    with tqdm(total=len(items), desc=title, unit=" images", disable=None, leave=False) as bar:
        is_parallel = pool and workers > 1 and len(items) >= FEWEST_FOR_THREADS
        for result in _in_pool(function, items, workers, chunk) if is_parallel else map(function, items):
            bar.update()
            yield result


def _in_pool(function: Callable[[Item], Result], items: Sequence[Item], workers: int, chunk: int) -> Iterator[Result]:
    executor: Executor
    told, tell = multiprocessing.Pipe(duplex=False)
    if len(items) >= FEWEST_FOR_PROCESSES:
        executor = ProcessPoolExecutor(workers, initializer=_follow_parent, initargs=(told,))
    else:
        executor, chunk = ThreadPoolExecutor(workers), min(chunk, THREAD_CHUNK)
    pending: deque[Future[list[Result]]] = deque()
    try:
        for start in range(0, len(items), chunk):
            with _holding_ctrl_c():
                pending.append(executor.submit(_apply, function, items[start : start + chunk]))
            if len(pending) > CHUNKS_AHEAD * workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    except BrokenExecutor:
        tell.send("end")
        raise InputError("a process that was reading images died, probably for want of memory") from None
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """A worker that starts meanwhile inherits this, and so prints no traceback if Ctrl-C comes before it is ready."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _apply(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    return [function(item) for item in items]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _follow_parent(told: Any) -> None:
    """Ends this worker when its parent dies or tells it to. Left alone it would wait for ever, holding any lock."""

    def wait_and_exit() -> None:
        if parent := multiprocessing.parent_process():
            wait([parent.sentinel, told])
            os._exit(1)

    for number in (signal.SIGINT, signal.SIGTERM):  # ended halfway through sending a result, it would hang the parent
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=wait_and_exit, daemon=True).start()
