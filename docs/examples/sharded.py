"""Shards calibration and batch inference over Ray's workers.

    pip install ray
    python sharded.py [ADDRESS]

With no address of a cluster, it starts one with two workers on this machine's loopback.
"""

import os
import site
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import qcc

HERE = Path(__file__).parent
WORKERS = 2


class Worker:
    def observe(self, source: bytes, shard: NDArray[Any]) -> qcc.Observations:
        return qcc.observe(source, calibrate=shard, qconfig="minmax", threads=1)

    def serve(self, model: qcc.Model) -> int:
        self.model = model  # Unpickling has compiled it for this worker's CPU.
        return os.getpid()

    def predict(self, batch: NDArray[Any]) -> Any:
        return self.model(batch).argmax(axis=1)


def keep_to_loopback(home: Path) -> None:
    """Even with its statistics off, Ray asks the clouds' metadata servers where it is running,
    unless its home folder holds a cluster's configuration."""
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(
        PYTHONUSERBASE=site.getuserbase(),
        HOME=str(home),
        RAY_TMPDIR=str(home),
        RAY_USAGE_STATS_ENABLED="0",
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # On any system, 0 means 127.0.0.1.
    )


def connect(address: str | None, scratch: Path) -> Any:
    if not address:
        keep_to_loopback(scratch)
    import ray  # It reads its settings on import.

    if address:
        ray.init(address)
    else:
        ray.init("local", num_cpus=WORKERS, include_dashboard=False, object_store_memory=100 << 20)
    return ray


def main(ray: Any, scratch: Path) -> None:
    with np.load(HERE / "digits-test.npz") as data:
        pixels, labels = data["pixels"].astype(np.float32), data["labels"]
    # The workers need share no files with this process: a .qmod holds the whole float model.
    qcc.load(HERE / "digits.qir").save(scratch / "digits.qmod")
    source = (scratch / "digits.qmod").read_bytes()

    workers = [ray.remote(Worker).remote() for _ in range(WORKERS)]
    shards = list(zip(workers, np.array_split(pixels, WORKERS), strict=True))
    seen = qcc.Observations.merge(ray.get([w.observe.remote(source, x) for w, x in shards]))
    for name, (low, high) in seen.ranges.items():
        print(f"{name}: {low!r} to {high!r}")

    model = qcc.compile(source, observations=seen, qconfig="minmax", threads=1)
    processes = set(ray.get([worker.serve.remote(model) for worker in workers]))
    digits = np.concatenate(ray.get([w.predict.remote(x) for w, x in shards]))
    print(f"{(digits == labels).sum()} of {len(labels)} right, on {len(processes)} workers")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        cluster = connect(sys.argv[1] if len(sys.argv) > 1 else None, Path(folder))
        try:
            main(cluster, Path(folder))
        finally:
            cluster.shutdown()
