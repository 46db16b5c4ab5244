"""A user's session that mixes raymeta with their own Ray and parallel numba code."""

import os
import tempfile
import time
from contextlib import closing

import numba
import ray
from ray.cluster_utils import Cluster

from raymeta.engine import ray_internals
from raymeta.engine.plan import Task, call, gather
from raymeta.engine.ray_tasks import allotted_gpu
from raymeta.engine.runner import open_workers, run_plan


def total(n):
    found = 0
    for each in numba.prange(n):
        found += each
    return found


def gpu_seen():
    time.sleep(1)
    return allotted_gpu(), os.environ.get("CUDA_VISIBLE_DEVICES")


def compiles():
    yield from call(abs, 1)
    return numba.njit(parallel=True)(total)(5)


def demand():
    state = ray_internals.internal("_private.state", "state")._connect_and_get_accessor()
    batch = ray_internals.internal("core.generated.gcs_pb2", "ResourceUsageBatchData")
    shapes = batch.FromString(state.get_all_resource_usage()).resource_load_by_shape.resource_demands
    return sum(
        each.num_ready_requests_queued + each.num_infeasible_requests_queued + each.backlog_size
        for each in shapes
    )


assert numba.njit(parallel=True)(total)(4) == 6
with tempfile.TemporaryDirectory(dir="/tmp") as folder, ray_internals.without_services(folder):
    # Two logical GPUs. A worker is told which one is its task's, and none is hidden from it.
    ray.init(address="local", num_cpus=2, num_gpus=2, include_dashboard=False, _temp_dir=folder)
    seen = set()
    while len(seen) < 2:
        seen |= set(run_plan(gather(call(gpu_seen, gpus=1) for _ in range(2)), workers=2))
    assert seen == {(0, os.environ.get("CUDA_VISIBLE_DEVICES")), (1, os.environ.get("CUDA_VISIBLE_DEVICES"))}
    ray.shutdown()

    assert run_plan(compiles(), workers=2) == 10  # a private Ray, with another token

    # The user's token again, on a head without workers. What waits is demand that an autoscaler can see.
    head = {"num_cpus": 0, "include_dashboard": False, "temp_dir": folder}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    with closing(open_workers(None, cluster.address)) as workers:
        while workers.has_room():
            workers.submit(None, Task(abs, (1,), 0, ""))
        deadline = time.monotonic() + 60
        while demand() < 100:
            assert time.monotonic() < deadline, demand()
            time.sleep(0.2)
    cluster.shutdown()
