"""Undoes our own and Ray's changes to the user's process, and keeps those that the user makes meanwhile."""

import faulthandler
import logging
import os
import resource
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple


class Setting(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], Any]

    def restore(self, original: Any, ours: Any) -> None:
        if self.read() == ours:  # or else the user has set it since
            self.write(original)


@contextmanager
def with_variables(values: Mapping[str, str | None]) -> Iterator[None]:
    """Set environment variables for the block. None removes one."""
    with ExitStack() as undo:
        for name, value in values.items():
            variable = _variable(name)
            undo.callback(variable.restore, variable.read(), value)
            variable.write(value)
        yield


@contextmanager
def noting_changes(undo: ExitStack) -> Iterator[None]:
    """Leave it to `undo` to take back what a `ray.init` in this block changes."""
    variables = dict(os.environ)
    originals = {setting: setting.read() for setting in _settings()}
    try:
        yield
    finally:
        originals |= {_variable(name): variables.get(name) for name in variables | os.environ}
        for setting, original in originals.items():
            if setting.read() != original:
                undo.callback(setting.restore, original, setting.read())


def _settings() -> Iterator[Setting]:
    logger = logging.getLogger("ray")
    yield Setting(partial(getattr, logger, "level"), logger.setLevel)
    for handler in logger.handlers:
        yield Setting(partial(getattr, handler, "formatter"), handler.setFormatter)
    open_files = resource.RLIMIT_NOFILE
    yield Setting(partial(resource.getrlimit, open_files), partial(resource.setrlimit, open_files))
    yield Setting(faulthandler.is_enabled, _set_faulthandler)
    if threading.current_thread() is threading.main_thread():
        # Python shows a handler that it did not install as None.
        yield Setting(
            lambda: signal.getsignal(signal.SIGTERM) or signal.SIG_DFL, partial(signal.signal, signal.SIGTERM)
        )


def _set_faulthandler(enabled: bool) -> None:
    if not enabled:  # Ray only ever enables it
        faulthandler.disable()


def _variable(name: str) -> Setting:
    def write(value: str | None) -> None:
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value

    return Setting(partial(os.environ.get, name), write)
