"""Runs jobs on a thread, where each makes the one before it needless."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor


class Background:
    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1)
        self.waiting: deque[Callable[[], None]] = deque(maxlen=1)
        self.turns: deque[Future[None]] = deque()

    def submit(self, job: Callable[[], None]) -> None:
        """Replaces a job that has not begun. Raises what an earlier one raised."""
        while self.turns and self.turns[0].done():
            self.turns.popleft().result()
        self.waiting.append(job)
        self.turns.append(self.thread.submit(self.take_turn))

    def take_turn(self) -> None:
        if self.waiting:
            self.waiting.pop()()

    def wait(self) -> None:
        """Returns when the last job is done, or raises what stopped one."""
        while self.turns:
            self.turns.popleft().result()
