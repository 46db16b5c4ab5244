"""Gets a user's own modules to workers that share no disk with the driver."""

import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager

from ray import cloudpickle


@contextmanager
def users_modules_by_value() -> Iterator[None]:
    """Pickle code from modules that are not installed by its contents, not by its name."""
    installed = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
    skipped = {"raymeta", "__main__", *cloudpickle.list_registry_pickle_by_value()}
    modules = [
        module
        for name, module in list(sys.modules.items())
        if (file := getattr(module, "__dict__", {}).get("__file__"))
        and file.endswith(".py")
        and not file.startswith(installed)
        and module.__name__ == name
        and skipped.isdisjoint((name, name.partition(".")[0]))
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
