"""Finishes queued work at exit. PoCL compiles in its own threads, and crashes if the process exits under them."""

import atexit
import os
from weakref import WeakKeyDictionary, finalize

import pyopencl as cl

_owned: WeakKeyDictionary[object, cl.CommandQueue] = WeakKeyDictionary()
_abandoned: dict[cl.Event, cl.CommandQueue] = {}  # by an event that ends what the owner left running


def drain_at_exit(queue: cl.CommandQueue, owner: object) -> None:
    """The owner may go first. Its queue is then kept while it is busy, and nobody waits for it."""
    _owned[owner] = queue
    finalize(owner, _abandon, queue, os.getpid()).atexit = False


@atexit.register
def drain() -> None:
    for queue in [*_owned.values(), *_abandoned.values()]:
        queue.finish()


def _abandon(queue: cl.CommandQueue, pid: int) -> None:
    if pid != os.getpid():
        return
    for event in list(_abandoned):
        if event.command_execution_status <= cl.command_execution_status.COMPLETE:  # errors are lower still
            _abandoned.pop(event, None)
    _abandoned[cl.enqueue_marker(queue)] = queue


def _forget() -> None:
    """A forked child cannot use its parent's queues."""
    _owned.clear()
    _abandoned.clear()


os.register_at_fork(after_in_child=_forget)
