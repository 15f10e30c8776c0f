"""Reading TF_CONFIG. Nothing here imports TensorFlow."""

import json
import os

from kerascap.errors import InputError


def worker_shard(strategy: str) -> tuple[int, int]:
    """This process's number among the workers, 0 being the chief, and how many there are."""
    if strategy != "multi-worker":
        return 0, 1
    try:
        config = json.loads(os.environ["TF_CONFIG"])
        cluster, task = config["cluster"], config["task"]
        jobs = [(job, n) for job in ("chief", "worker") for n in range(len(cluster.get(job, [])))]
        return jobs.index((task["type"], task["index"])), len(jobs)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            "--strategy multi-worker needs TF_CONFIG, such as "
            '{"cluster": {"worker": ["HOST1:PORT", "HOST2:PORT"]}, '
            f'"task": {{"type": "worker", "index": 0}}}} ({type(error).__name__}: {error}).'
        ) from error
