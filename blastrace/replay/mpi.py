"""Shares a replay among MPI ranks."""

from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import Any

from blastrace.replay.calls import LoggedCall
from blastrace.replay.results import SEVERITY, CallResult
from blastrace.routines.errors import Error, SettingError


class Ranks:
    """In mode "split" the ranks take the calls in turn; in mode "each" every rank takes all."""

    def __init__(self, mode: str) -> None:
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            raise SettingError(f"--mpi needs an MPI library and blastrace's extra [mpi]: {error}") from None
        self._world: Any = MPI.COMM_WORLD
        self._split = mode == "split"
        self.leads = self._world.rank == 0

    def share(self, calls: Iterable[LoggedCall]) -> Iterable[LoggedCall]:
        return islice(calls, self._world.rank, None, self._world.size) if self._split else calls

    def gathered(self, work: Callable[[], Iterable[CallResult]]) -> list[CallResult]:
        """One result for each call, on every rank. If a rank meets an error all raise it, and none is left waiting."""
        mine: list[CallResult] | Exception
        try:
            mine = [result._replace(runner=f"rank {self._world.rank} on {result.runner}") for result in work()]
        except Error as error:
            mine = error
        except Exception as error:
            mine = RuntimeError(f"on rank {self._world.rank}: {error!r}")
        shares = self._world.allgather(mine)
        for share in shares:
            if isinstance(share, Exception):
                raise share
        if self._split:
            return sorted((_agreed([result]) for result in chain(*shares)), key=lambda result: result.number)
        if len({len(share) for share in shares}) > 1:
            raise SettingError("--mpi each: the ranks did not read the same log")
        return [_agreed(results) for results in zip(*shares, strict=True)]


def _agreed(results: Iterable[CallResult]) -> CallResult:
    """The call fails if it does on any rank, and the reason names each such rank's host and device."""
    results = sorted(results, key=lambda result: SEVERITY.index(result.status))
    if results[0].status != "failed":
        return results[0]
    reasons = [f"{result.runner}: {result.reason or result.status}" for result in results if result.status == "failed"]
    passed = sum(result.status == "passed" for result in results)
    return results[0]._replace(reason="\n".join(reasons + ([f"it passed on {passed} other rank(s)"] if passed else [])))
