"""Every use of what Ray does not make public. pyproject.toml caps Ray at the versions tested with it."""

import functools
import inspect
import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray

from raymeta.errors import UserError

TESTED = ">=2.61,<2.62"
PRIVATE_MARK = "raymeta_private"  # a resource that only a private Ray has
ENVIRONMENTS = {"RAY_RUNTIME_ENV_HOOK", "RAY_JOB_CONFIG_JSON_ENV_VAR", "RAY_ENABLE_UV_RUN_RUNTIME_ENV"}
UNTIL_PARENT_ENDS = "import os, time\nparent = os.getppid()\nwhile os.getppid() == parent: time.sleep(1)"


def internal(module: str, name: str) -> Any:
    """The object at the dotted `name` in a module of Ray's, or a clear failure on a Ray that lacks it."""
    try:
        return functools.reduce(getattr, name.split("."), import_module(f"ray.{module}"))
    except (ImportError, AttributeError) as error:
        raise UserError(
            f"raymeta cannot work with Ray {ray.__version__}, which has no ray.{module}.{name}. "
            f"Install a tested version: pip install 'ray[tune,default]{TESTED}'"
        ) from error


def replaced(module: str, name: str, value: Any) -> Any:
    """A context in which that object is `value`."""
    internal(module, name)
    return patch(f"ray.{module}.{name}", value)


def launched_address() -> str | None:
    """The address of the head that `ray start` or `ray up` left running on this machine."""
    return internal("_private.utils", "read_ray_address")()


def has_node_here() -> bool:
    """Whether a raylet runs on this machine. Ray's own check waits a minute for one."""
    return bool(internal("_private.services", "find_node_ids")())


def can_grow() -> bool:
    """Whether nodes may join the connected Ray: it is not private, nor started by `ray.init` here."""
    started_here = getattr(internal("_private.worker", "_global_node"), "head", False)
    return not started_here and PRIVATE_MARK not in ray.cluster_resources()


def on_loopback() -> Any:
    """RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0, for a process that has imported Ray already."""
    return replaced("_private.ray_constants", "ENABLE_RAY_CLUSTER", False)


def without_uv_upload() -> Any:
    """Under `uv run`, Ray would upload the working folder and build its environment again for workers."""
    asked = os.environ.get("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "").lower() in ("1", "true")
    return replaced("_private.ray_constants", "RAY_ENABLE_UV_RUN_RUNTIME_ENV", asked)


@contextmanager
def fresh_token() -> Iterator[None]:
    """Ray keeps the first token that a process uses. Forget it before and after a connection."""
    forget: Callable[[], None] = internal("_raylet", "AuthenticationTokenLoader").instance().reset_cache
    forget()
    try:
        yield
    finally:
        forget()


@contextmanager
def without_services(folder: str, *, lean: bool = False) -> Iterator[None]:
    """A head that starts in this block, in `folder` and without metrics, has no dashboard or autoscaler.

    A `lean` one has no runtime environments either, unless GPU tasks or the user's variables may ask for one.
    """
    start = internal("_private.services", "start_ray_process")

    def start_without_agent(command: list[str], kind: str, **options: Any) -> Any:
        if kind != "raylet":
            return start(command, kind, **options)
        # No worker starts until the agents have told their ports, a second later. The raylet insists on some
        # process in their place. A later flag overrides an earlier one, and -1 means no port.
        idler = subprocess.list2cmdline([sys.executable, "-IS", "-c", UNTIL_PARENT_ENDS])
        ports = ("metrics-agent-port", "metrics_export_port", "dashboard_agent_listen_port")
        flags = [f"--dashboard_agent_command={idler}", *(f"--{port}=-1" for port in ports)]
        ready = "session_2*/runtime_env_agent_port*"
        has_gpu = any(flag.startswith("--static_resource_list") and "GPU," in flag for flag in command)
        if lean and not has_gpu and ENVIRONMENTS.isdisjoint(os.environ):
            flags += [f"--runtime_env_agent_command={idler}", "--runtime_env_agent_port=-1"]
            ready = "session_2*/sockets/raylet"
        raylet = start(command + flags, kind, **options)
        for _ in range(200):  # Ray would look for the raylet at once, and then sleep for a second
            if any(Path(folder).glob(ready)):
                break
            time.sleep(0.01)
        return raylet

    with ExitStack() as patches:
        # The dashboard process starts even when turned off, and probes cloud metadata addresses.
        for service in ("start_api_server", "start_monitor"):
            patches.enter_context(replaced("_private.node", f"Node.{service}", lambda *_, **__: None))
        patches.enter_context(replaced("_private.utils", "get_dashboard_dependency_error", ImportError))
        patches.enter_context(replaced("_private.services", "start_ray_process", start_without_agent))
        yield


# Tune


def tune_domains() -> Any:
    """The module with the classes behind `tune.uniform` and its kin."""
    return internal("tune.search", "sample")


def tune_variables(config: Mapping[Any, Any]) -> tuple[list[Any], list[Any]]:
    """The (path, domain) of each range in a config, and the (path, values) of each `grid_search`."""
    _, domains, grids = internal("tune.search.variant_generator", "parse_spec_vars")(dict(config))
    return domains, [(path, list(grid)) for path, grid in grids]


def sampled(config: dict[Any, Any]) -> dict[Any, Any]:
    """The config, with each `sample_from` in it called."""
    if not tune_variables(config)[0]:
        return config
    return next(internal("tune.search.variant_generator", "generate_variants")(config))[1]


def flattened(result: Mapping[str, Any]) -> dict[str, Any]:
    """A nested result with names such as "valid/loss"."""
    return internal("tune.utils", "flatten_dict")(dict(result))


def tune_session(session: Any) -> Any:
    """A context in which `tune.report`, `get_checkpoint` and `get_context` talk to `session`."""
    return replaced("train._internal.session", "_session", session)


def tune_steps(cls: Any, config: dict[Any, Any], folder: str) -> Generator[Any, None, None]:
    """What a `tune.Trainable` class reports, step after step, until the generator is closed."""
    trainable = cls.__new__(cls)  # Trainable.__init__ would write to ~/ray_results
    vars(trainable).update(config=config, _logdir=folder, _iteration=0, _trial_info=None)
    trainable.setup(config)
    try:
        while True:
            yield trainable.step() or {}
            trainable._iteration += 1
    finally:
        trainable.cleanup()


class TuneController:
    """The experiment that is calling a searcher, which Tune offers it no way to ask about."""

    def __init__(self, controller: Any) -> None:
        self._controller = controller

    @classmethod
    def calling(cls) -> "TuneController | None":
        kind, frame = internal("tune.execution.tune_controller", "TuneController"), inspect.currentframe()
        while frame is not None:
            if frame.f_code.co_varnames[:1] == ("self",) and isinstance(frame.f_locals.get("self"), kind):
                return cls(frame.f_locals["self"])
            frame = frame.f_back
        return None

    def trials(self) -> dict[str, Any]:
        return {trial.trial_id: trial for trial in self._controller.get_trials()}

    def is_full(self) -> bool:
        """Whether another trial would only queue. An autoscaler needs to see some that do."""
        live = [
            trial for trial in self._controller.get_live_trials() if trial.status in ("PENDING", "RUNNING")
        ]
        if not live:
            return False
        needs = [trial.placement_group_factory.required_resources for trial in live]
        offered, growing = _resources(id(self._controller), int(time.monotonic()))
        for name in {name for each in needs for name in each}:
            amounts = [each.get(name, 0) for each in needs]
            room = offered.get(name, 0) + (math.ceil(len(live) / 4) * max(amounts) if growing else 0)
            if sum(amounts) + min(amounts) > room + 1e-9:
                return True
        return False

    def keep_idle_actors(self) -> None:
        """Under `reuse_actors`, Tune drops an actor for which no trial is queued, and starts a new one later.

        Keep them until the search ends, unless trials differ in resources: then one could block another.
        Tune also kills an actor that is starting when a free one could take its trial. Let it start.
        """
        if type(self._controller) is internal("tune.execution.tune_controller", "TuneController"):
            self._controller.__class__ = _patient_controller(type(self._controller))
        cache = self._controller._actor_cache
        if type(cache) is internal("tune.utils.object_cache", "_ObjectCache"):
            cache.__class__ = _keeping_cache(type(cache))


@functools.lru_cache(maxsize=1)
def _resources(experiment: int, second: int) -> tuple[dict[str, float], bool]:
    return ray.cluster_resources(), can_grow()


def _patient_controller(base: Any) -> Any:
    class PatientController(base):
        def _maybe_reuse_cached_actor(self, trial: Any) -> bool:
            # An actor that still waits for resources does give way, as the free one may be holding them.
            own = None if trial in self._resetting_trials else self._trial_to_actor.get(trial)
            if own and self._actor_manager.is_actor_started(own) and not self._search_alg.is_finished():
                return False
            return super()._maybe_reuse_cached_actor(trial)

    return PatientController


def _keeping_cache(base: Any) -> Any:
    class KeepingCache(base):
        def cache_object(self, key: Any, actor: Any) -> bool:
            spare = 10**6 * (len(self._max_num_objects) == 1)
            self.increase_max(key, spare)
            try:
                return super().cache_object(key, actor)
            finally:
                self.decrease_max(key, spare)

        def flush_cached_objects(self, force_all: bool = False) -> Any:
            return (
                super().flush_cached_objects(force_all) if force_all or len(self._max_num_objects) > 1 else ()
            )

    return KeepingCache
