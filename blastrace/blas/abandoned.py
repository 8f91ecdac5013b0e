"""The queues of handles that are gone. Each is kept while it is busy, so that it can be finished at exit."""

import os
from collections import defaultdict
from weakref import finalize

import pyopencl as cl

# By process, since a forked child must not use or release its parent's; then by an event that ends the queue's work.
_queues: defaultdict[int, dict[cl.Event, cl.CommandQueue]] = defaultdict(dict)


def keep_when_abandoned(queue: cl.CommandQueue, owner: object) -> None:
    finalize(owner, _keep, queue, os.getpid()).atexit = False


def abandoned_queues() -> list[cl.CommandQueue]:
    return list(_queues[os.getpid()].values())


def _keep(queue: cl.CommandQueue, pid: int) -> None:
    if pid != os.getpid():
        return
    kept = _queues[pid]
    for event in list(kept):
        if event.command_execution_status <= cl.command_execution_status.COMPLETE:  # errors are lower still
            kept.pop(event, None)
    kept[cl.enqueue_marker(queue)] = queue
