"""The driver as a worker: a thread that computes while the main one starts and feeds Ray."""

import threading
from collections.abc import Callable
from importlib import import_module
from queue import SimpleQueue
from typing import Any

from raymeta.engine.plan import Task
from raymeta.engine.workers import Outcome, compute, on_one_thread


class DriverThread:
    """Takes tasks from `backlog` until stopped. Others may take from that queue too."""

    def __init__(
        self, backlog: SimpleQueue[tuple[Any, Task] | None], on_end: Callable[[Outcome], None]
    ) -> None:
        self.is_busy = False
        self.to_import: str | None = None  # before the next task
        self._backlog, self._on_end = backlog, on_end
        self._limited = threading.Event()
        # BLAS has one thread limit a process. Held throughout, no other thread can lift it under a task.
        self._thread = threading.Thread(target=on_one_thread, args=(self._work,), daemon=True)
        self._thread.start()
        self._limited.wait()

    def stop(self) -> None:
        """End after the present task, without waiting for it. The backlog must be empty."""
        self._backlog.put(None)
        if not self.is_busy:
            self._thread.join(1)

    def _work(self) -> None:
        self._limited.set()
        while item := self._backlog.get():
            self.is_busy = True
            try:
                if self.to_import:
                    import_module(self.to_import)
                outcome = compute(*item)
            except BaseException as error:  # such as SystemExit, which would end this thread unheard
                outcome = Outcome(item[0], None, RuntimeError(f"A task raised {error!r}."))
            self.is_busy = False
            self._on_end(outcome)
            del item, outcome
