"""The driver as a worker: a thread that computes while the main one starts and feeds Ray."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from raymeta.engine.plan import Task
from raymeta.engine.sklearn_config import changed_config, configured
from raymeta.engine.workers import Outcome, compute, running_task


class DriverThread:
    """Takes tasks from `backlog` until stopped. Others may take from that queue too."""

    def __init__(
        self, backlog: SimpleQueue[tuple[Any, Task] | None], on_end: Callable[[Outcome], None]
    ) -> None:
        self.is_busy = False
        self._backlog = backlog
        self._on_end = on_end
        self._sklearn_config = changed_config()
        self._limited = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()
        self._limited.wait()

    def stop(self) -> None:
        """End after the present task, without waiting for it. The backlog must be empty."""
        self._backlog.put(None)
        if not self.is_busy:
            self._thread.join(1)

    def _work(self) -> None:
        # BLAS has one thread limit a process. Held throughout, no other thread can lift it under a task.
        with running_task(), configured(self._sklearn_config):
            self._limited.set()
            for ticket, task in iter(self._backlog.get, None):
                self._on_end(self._compute(ticket, task))
                del ticket, task  # or their data would live until the next task

    def _compute(self, ticket: Any, task: Task) -> Outcome:
        self.is_busy = True
        try:
            return compute(ticket, task)
        except BaseException as error:  # which would end this thread unheard
            return Outcome(ticket, None, RuntimeError(f"A task raised {error!r}."))
        finally:
            self.is_busy = False
