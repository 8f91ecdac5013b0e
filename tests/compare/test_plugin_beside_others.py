"""Installing blastrace breaks nobody's test run. `make test-lowest` repeats this under the oldest pytest and pluggy."""

import pytest

PLAIN = "def test_plain(): pass\n"
GOLDEN = """
import numpy as np, blastrace

def test_golden(blas_golden):
    with blas_golden():
        blastrace.norm(np.ones(3))
"""
ODD_PROPERTIES = """
class Key:
    def __eq__(self, other): raise TypeError

def test_odd(request):
    request.node.user_properties += [("list", [1]), ([], {}), (Key(), 1), ("three", 1, 2), "text", None]
"""
OWN_FLAG = "def pytest_addoption(parser):\n    parser.addoption('--golden-update', {})\n"


@pytest.fixture
def run(pytester):
    return pytester.runpytest_subprocess


@pytest.mark.parametrize(
    "options",
    ["-p no:terminal", "-p no:cacheprovider -p no:tmpdir -p no:legacypath", "-n 1", "--strict-config --co", "--help"],
)
def test_a_run_without_goldens_works_under_any_options(run, pytester, options):
    pytester.makepyfile(PLAIN)
    assert run("-W", "error", *options.split()).ret == 0


def test_a_run_without_goldens_sees_nothing_of_ours(run, pytester):
    """Not even where NumPy and pyopencl are broken, and the project has a golden/ of its own."""
    loaded = "{name for name in sys.modules if name.startswith('blastrace.')}"
    ours = {"blastrace.compare", "blastrace.compare.plugin"}
    pytester.makepyfile(numpy="1 / 0", pyopencl="1 / 0", test_it=f"import sys\ndef test(): assert {loaded} == {ours}")
    pytester.makefile(".csv", **{"golden/test_it/theirs": "1,2", "golden/test_gone/theirs": "1,2"})
    result = run("-q", "-W", "error")
    result.assert_outcomes(passed=1)
    assert "golden" not in result.stdout.str() + result.stderr.str()


def test_a_program_may_import_blastrace_before_it_starts_pytest(pytester):
    """pytest marks each installed plugin's package so, unless the install is editable."""
    pytester.makeconftest("import pytest\npytest.register_assert_rewrite('blastrace')")
    pytester.makepyfile(PLAIN)
    pytester.runpython_c("import blastrace, pytest; pytest.main(['-W', 'error'])").assert_outcomes(passed=1)


@pytest.mark.parametrize("options", ["-p no:terminal", "-p no:cacheprovider -W error", "-n 1 -W error"])
def test_goldens_work_under_any_options(run, pytester, options):
    pytester.makepyfile(test_it=GOLDEN)
    assert run("--golden-update", *options.split()).ret == 0
    assert "dnrm2" in (pytester.path / "golden/test_it/test_golden.csv").read_text()


def test_others_may_put_anything_among_a_test_s_properties(run, pytester):
    pytester.makepyfile(test_it=GOLDEN + ODD_PROPERTIES)
    result = run("--golden-update")
    result.assert_outcomes(passed=2)
    result.stdout.fnmatch_lines(["golden written: *test_golden.csv"])


@pytest.mark.parametrize("home", ["conftest", "plugin", "deep/conftest"])
def test_another_may_define_our_flag(run, pytester, home):
    """pytest loads a deep conftest only as it collects, so that one's flag has its default and cannot be given."""
    check = "def test(pytestconfig): assert pytestconfig.getoption('golden_update') == {!r}"
    given = [] if "deep" in home else ["--golden-update", "theirs"]
    plugins = ["-p", "plugin"] if home == "plugin" else []
    pytester.makepyfile(**{home: OWN_FLAG.format("default='theirs'"), "deep/test_it": check.format("theirs")})
    run(*plugins, *given).assert_outcomes(passed=1)
    assert run(*plugins, "--help").ret == 0


def test_a_shared_flag_updates_our_goldens_too(run, pytester):
    pytester.makeconftest(OWN_FLAG.format("action='store_true', dest='renew'"))
    pytester.makepyfile(test_it=GOLDEN)
    run("--golden-update").stdout.fnmatch_lines(["golden written: *"])


def test_the_flag_is_in_the_help(run):
    run("--help").stdout.fnmatch_lines(["*--golden-update*blas_golden*"])
