"""Deals runs into jobs."""

import math
from collections.abc import Iterable
from dataclasses import replace

from rlbench.plan.planner import Group
from rlbench.schedule.jobs import Job, Options

LARGEST_STACK = 16
STACK_MEMORY = 64 * 2**20
"""Bytes. Runs that are larger spend their time in arithmetic, which stacking does not save."""
JOBS_PER_WORKER = 4
"""At least so many, and smaller ones at the end, so that no worker waits long for the last."""
LARGEST_GPU_STACK = 200
"""Each run holds a lock file open, and a process may have as few as 256."""
GPU_SHARE = 0.6
"""Of its free memory, for the runs' state. Gradients and activations take the rest."""
USUAL_GPU_MEMORY = 16 * 2**30
"""Assumed of a cluster's GPUs, which cannot be seen from here."""


def deal(
    groups: Iterable[Group],
    options: Options,
    workers: int,
    stack_size: int | None,
    gpu_memory: int = USUAL_GPU_MEMORY,
) -> list[Job]:
    groups = [group for group in groups if group.runs]
    total = sum(len(group.runs) for group in groups)
    if options.device == "cpu":
        room, largest = STACK_MEMORY, min(total // (workers * JOBS_PER_WORKER), LARGEST_STACK)
    else:
        room, largest = int(GPU_SHARE * gpu_memory), LARGEST_GPU_STACK
    tapers, jobs, remaining = options.device == "cpu" and workers > 1, [], total
    for group in groups:
        fitting = min(largest, room // max(1, group.memory)) if group.stackable else 1
        start = 0
        while start < len(group.runs):
            share = math.ceil(remaining / (2 * workers)) if tapers else remaining
            runs = group.runs[start : start + (stack_size or max(1, min(fitting, share)))]
            jobs.append(Job(replace(group, runs=runs), options))
            start, remaining = start + len(runs), remaining - len(runs)
    return _balanced(jobs, workers)


def _balanced(jobs: list[Job], workers: int) -> list[Job]:
    """Where a few jobs would be left for a last round, halves them between two workers.

    A job that pauses goes to the back of the queue. Nine jobs on two workers then take four and a
    half rounds, not five.
    """
    sizes = [len(job.group.runs) for job in jobs]
    smallest = min(sizes, default=1)
    left = sum(size // smallest for size in sizes) % workers
    if len(jobs) < workers or 2 * left > workers:
        return jobs
    halved = [job for job in jobs if job.group.pausable and len(job.group.runs) == smallest][:left]
    whole = [job for job in jobs if job not in halved]
    return [replace(job, pause_at=0.5) for job in halved] + whole
