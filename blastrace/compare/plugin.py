"""The pytest plugin.

Every pytest run loads it, in whatever version is installed and beside whatever other plugins. So until a test uses the
fixture, it imports nothing else of blastrace, wraps no hook and prints nothing.
"""

from __future__ import annotations  # an older pytest lacks some of these types

import hashlib
import re
import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from blastrace.compare.matching import Criteria

_UPDATE = "--golden-update"
_USED, _WRITTEN = "blastrace_golden", "blastrace_golden_written"  # properties that reach xdist's controller
_CAVEAT = "blastrace_golden_caveat"
_LONGEST_NAME = 120


@pytest.hookimpl(trylast=True)
def pytest_load_initial_conftests(early_config: pytest.Config, parser: pytest.Parser, args: list[str]) -> None:
    """Adds our flag only if it is asked for and no plugin or conftest has it, since a second definition is fatal."""
    asked = [*args, _UPDATE] if early_config.known_args_namespace.help else args
    with suppress(pytest.UsageError):  # pytest reports that itself
        if _UPDATE in parser.parse_known_and_unknown_args(asked)[1]:
            parser.getgroup("blastrace").addoption(
                _UPDATE, action="store_true", help="write the goldens of blas_golden"
            )


class BlasGolden:
    """`with blas_golden():` holds the BLAS calls of the block against golden/<module>/<test>.csv."""

    def __init__(self, item: pytest.Item, scratch: Path) -> None:
        self._item, self._scratch = item, scratch
        self._blocks = 0
        self._updates: list[tuple[Path, Path, Criteria]] = []

    @contextmanager
    def __call__(
        self,
        *,
        rtol: float | None = None,
        ignore: str | Iterable[str] = (),
        routines: str | None = None,
        unordered: bool = False,
        values: bool = False,
        budget: float | None = None,
    ) -> Iterator[None]:
        """Takes the options of `blastrace diff`. With `values`, the golden is a capture, which pins results too."""
        from blastrace.compare import diff, golden
        from blastrace.routines.errors import LogError

        criteria = diff.criteria(rtol, ignore, routines, unordered, budget)
        self._blocks += 1
        name = (
            _stem_of(self._item.nodeid)
            + (f".{self._blocks}" if self._blocks > 1 else "")
            + (".btrace" if values else ".csv")
        )
        path, obtained = _folder(self._item.path) / name, self._scratch / name
        self._item.user_properties.append((_USED, str(path)))
        updating = self._item.config.getoption(_UPDATE, None) is True
        as_text = obtained
        if captures := golden.needs_capture(path, updating=updating):
            obtained = obtained.with_suffix(".btrace")
        with _logging(obtained, captures, values, golden.is_old(path)):
            yield
        if not golden.has_calls(obtained):
            hint = "those of NumPy and SciPy are seen only under `blastrace run -- pytest`"
            pytest.fail(f"the block made no BLAS call that could be logged; {hint}", pytrace=False)
        if updating:
            self._updates.append((path, obtained, criteria))
            self._item.user_properties += [(_CAVEAT, f"{path}: {unseen}") for unseen in golden.unseen_in(obtained)]
            return
        try:
            if not path.exists():
                raise LogError(f"there is no golden {path}")
            difference = golden.check(path, obtained, criteria, warnings.warn)
        except LogError as error:
            problem = str(error)
        else:
            if difference.equal:
                self._item.user_properties += [(_CAVEAT, f"{path}: {caveat}") for caveat in difference.caveats()]
                return
            problem = "\n".join([f"the BLAS calls differ from {path}", *(line for _, line in difference.lines())])
        if not values:
            golden.write_as_text(obtained, as_text)
        advice = f"The obtained trace is {as_text}\nTo make it the golden, run pytest with --golden-update."
        pytest.fail(f"{problem}\n{advice}", pytrace=False)

    def write_updates(self) -> None:
        from blastrace.compare import golden

        for path, obtained, criteria in self._updates:
            if golden.update(path, obtained, criteria):
                self._item.user_properties.append((_WRITTEN, str(path)))


class _TestOutcome:
    """A plugin for the length of one test. Subtests have reports of their own."""

    def __init__(self) -> None:
        self.passes: list[bool] = []

    @pytest.hookimpl(hookwrapper=True)  # the form of wrapper that every pluggy knows
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.when == "call":
            self.passes.append(report.passed)


@pytest.fixture
def blas_golden(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[BlasGolden]:
    """`with blas_golden():` holds the BLAS calls of the block against golden/<module>/<test>.csv."""
    fixture, outcome = BlasGolden(request.node, tmp_path_factory.mktemp("blas_golden")), _TestOutcome()
    request.config.pluginmanager.register(outcome)
    yield fixture
    request.config.pluginmanager.unregister(outcome)
    if outcome.passes and all(outcome.passes):  # a test that fails after its block must not update
        fixture.write_updates()


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, exitstatus: int, config: pytest.Config) -> None:
    reports = [each for group in terminalreporter.stats.values() for each in group if hasattr(each, "user_properties")]
    used = set(map(Path, _properties(reports, _USED)))
    if not used:
        return
    for path in _properties(reports, _WRITTEN):
        terminalreporter.line(f"golden written: {path}")
    for caveat in _properties(reports, _CAVEAT):
        terminalreporter.line(caveat, yellow=True)
    if exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) and _ran_everything(terminalreporter, config):
        for unused in _unused(reports, used, config):
            terminalreporter.line(f"unused golden: {unused}", yellow=True)


def _properties(reports: list[pytest.TestReport], wanted: str) -> list[str]:
    """The values under one of our names. Other plugins put anything at all in the same list."""
    values = set()
    for report in reports:
        for each in report.user_properties or ():
            match each:
                case (str(name), str(value)) if name == wanted:
                    values.add(value)
    return sorted(values)


def _ran_everything(reporter: pytest.TerminalReporter, config: pytest.Config) -> bool:
    narrowing = ("keyword", "markexpr", "deselect", "lf", "stepwise", "maxfail")
    picked = "::" in "".join(config.args) or "deselected" in reporter.stats
    return not picked and not any(config.getoption(option, None) for option in narrowing)


def _unused(reports: list[pytest.TestReport], used: set[Path], config: pytest.Config) -> list[Path]:
    """Of the modules that ran, or that are gone from beside them. A test that did not pass may still need its own."""
    modules = {config.rootpath / report.nodeid.partition("::")[0] for report in reports}
    unsure = {_stem_of(report.nodeid).partition("[")[0] for report in reports if not report.passed}
    folders = {_folder(module) for module in modules}
    for parent in {module.parent for module in modules}:
        folders |= {old for old in parent.glob("golden/test_*") if not (parent / f"{old.name}.py").exists()}
    files = (file for folder in folders for suffix in ("csv", "btrace") for file in folder.glob(f"*.{suffix}"))
    return sorted(file for file in files if file not in used and re.sub(r"(\[.*|\.\d+)$", "", file.stem) not in unsure)


def _folder(module: Path) -> Path:
    return module.parent / "golden" / module.stem


def _stem_of(nodeid: str) -> str:
    """The test's name as a file's, on any system. A hash keeps apart the names that had to be changed."""
    name, bracket, parameters = nodeid.partition("::")[2].partition("[")
    name = name.replace("::", ".") + bracket + parameters
    safe = re.sub(r"[^\w.,+=\[\]-]", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    return safe if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _logging(path: Path, captures: bool, values: bool, for_old_golden: bool) -> AbstractContextManager[Any]:
    from blastrace.layers.scopes import region
    from blastrace.layers.settings import NO_OPERANDS, read_settings
    from blastrace.record.client import under_run, watching

    if under_run():
        return watching(path, capture=captures, operands=values, outermost=not for_old_golden)
    settings = read_settings({}, layers="capture" if captures else "trace", trace_path=path, capture_path=path)
    return region(settings if values else replace(settings, capture_limit=NO_OPERANDS))
