"""Runs a function over many files on every core."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, ThreadPoolExecutor
from itertools import chain, pairwise
from multiprocessing.connection import wait
from typing import Any

from tqdm import tqdm

from .errors import InputError

WORKERS = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 16)
MIN_FOR_PROCESSES = 4000  # small files hold the GIL for most of their time, but a process is slow to start


def each(function: Callable, items: Sequence, title: str, group: int = 1024, ahead: bool = True) -> Generator:
    """Yields `function(item)` for each item in order, with a progress bar. The function must pickle."""
    (stopped, stop), is_many = multiprocessing.Pipe(duplex=False), len(items) >= MIN_FOR_PROCESSES
    pool = ProcessPoolExecutor(WORKERS, None, follow_parent, (stopped,)) if is_many else ThreadPoolExecutor(WORKERS)
    try:
        yield from tqdm(in_groups(pool, function, items, group, ahead), title, len(items), leave=False, disable=None)
    except BrokenExecutor:
        stop.send("stop")
        raise InputError("a process that was reading images died, probably for want of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def in_groups(pool: Executor, function: Callable, items: Sequence, size: int, ahead: bool = True) -> Iterator:
    """Like `pool.map`, in bounded memory. With `ahead`, the pool works on the next group while one is consumed."""
    starts, chunksize = range(0, len(items) + size, size), min(size // (4 * WORKERS) + 1, 256)
    groups = (pool.map(function, items[start : start + size], chunksize=chunksize) for start in starts)
    return chain.from_iterable((results for results, _ in pairwise(groups)) if ahead else map(list, groups))


def follow_parent(stopped: Any) -> None:
    """Ends this worker when its parent dies or tells it to. Left alone it would wait for ever, holding any lock."""
    for number in (signal.SIGINT, signal.SIGTERM):  # ended halfway through sending a result, it would hang the parent
        signal.signal(number, signal.SIG_IGN)
    parent: Any = multiprocessing.parent_process()
    threading.Thread(target=lambda: wait([parent.sentinel, stopped]) and os._exit(1), daemon=True).start()
