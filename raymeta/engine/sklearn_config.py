"""`sklearn.set_config` holds for one thread. This carries it to wherever a task runs."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any


def changed_config() -> dict[str, Any]:
    """What this thread has set. Usually nothing, so that a worker need not import scikit-learn for it."""
    sklearn = sys.modules.get("sklearn")
    if sklearn is None:
        return {}
    with ThreadPoolExecutor(1) as new_thread:
        defaults = new_thread.submit(sklearn.get_config).result()
    return {name: value for name, value in sklearn.get_config().items() if value != defaults[name]}


def configured(changes: dict[str, Any]) -> AbstractContextManager[Any]:
    if not changes:
        return nullcontext()
    import sklearn

    return sklearn.config_context(**changes)
