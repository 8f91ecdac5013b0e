"""NumPy, SciPy and scikit-learn, as their wheels come."""

import json
import re

import pytest
from support import cli, python

LINEAR_ALGEBRA = """
    import hashlib
    import numpy as np
    from scipy.linalg import blas, qr

    draw = np.random.default_rng(1).standard_normal
    a, b = draw((30, 20)), draw((20, 10))
    results = [a @ b, a.T @ a, a @ b[:, 0], a[0] @ a[1], blas.dtrmm(2.0, a[:20], b), blas.idamax(a[0]), qr(a)[1]]
    print(hashlib.sha256(b"".join(np.asarray(result).tobytes() for result in results)).hexdigest())
"""

OVERFLOW = """
    import numpy as np

    np.seterr(all="ignore")
    x = np.full((4, 4), 1e7, np.float32)
    for step in range(4):
        x = x @ x
        print(step, flush=True)
"""


def passed_on_replay(capture):
    done = cli("replay", capture, "--verify", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["failed"]) == (0, 0), report
    assert all("only the name" in each["reason"] for each in report["results"] if each["status"] == "skipped")
    return report["passed"]


def test_row_major_calls_are_logged_as_column_major_and_the_import_is_not(traced, script):
    assert traced(*script(LINEAR_ALGEBRA)) == [
        "dgemm,N,N,10,30,20,1,b0,10,b1,20,0,b2,10",
        "dsyrk,L,N,20,30,1,b0,20,0,b1,20",
        "dgemv,T,20,30,1,b0,20,b1,10,0,b2,1",
        "ddot,20,b0,1,b1,1",
        "dtrmm,L,U,N,N,20,10,2,b0,20,b1,20,b1,20",
        "idamax,20,b0,1",
        "dgeqrf,30,20,b0,30,b1",
        "dorgqr,30,30,20,b0,30,b1",
    ]


def test_the_programs_own_sdot_of_two_ones_is_logged(traced, script):
    assert traced(*script("import numpy; x = numpy.ones(2, 'f'); x.dot(x)")) == ["sdot,2,b0,1,b0,1"]


def test_results_keep_their_bits_and_the_capture_verifies(run, script):
    program = script(LINEAR_ALGEBRA)
    profiled, captured = run(*program), run("-o", "c.btrace", *program)
    assert profiled.stdout == captured.stdout == python(program[1]).stdout
    assert profiled.stderr.startswith("blastrace: 6 BLAS calls")
    assert passed_on_replay("c.btrace") == 8


def test_a_scikit_learn_fit_verifies(run, script):
    program = script("""
        import numpy as np
        from sklearn.cluster import KMeans
        from sklearn.linear_model import Ridge

        x = np.random.default_rng(1).standard_normal((600, 6))
        KMeans(3, n_init=1, max_iter=3, random_state=0).fit(x)
        Ridge().fit(x, x.sum(axis=1))
    """)
    run("-o", "c.btrace", *program)
    assert passed_on_replay("c.btrace") > 10


def test_our_kernels_serve_numpy_and_scipy(run, script):
    """Rows of a wide matrix, long triangles and bands, and threads. einsum calls no BLAS."""
    program = script("""
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        from scipy.linalg import blas

        def work(seed):
            a = np.random.default_rng(seed).standard_normal((700, 700))
            x, same = a[:, 0], np.testing.assert_allclose
            same(a[:9, :50] @ a[:50, :7], np.einsum("ij,jk", a[:9, :50], a[:50, :7]), atol=1e-12)
            same(x @ a[:, 1], np.einsum("i,i", x, a[:, 1]), atol=1e-11)
            same(blas.dtrmv(a, x, lower=1), np.einsum("ij,j", np.tril(a), x), atol=1e-11)
            same(blas.dtbmv(1, a[:2], x, lower=1), a[0] * x + np.append(0, (a[1] * x)[:-1]), atol=1e-12)

        list(ThreadPoolExecutor(3).map(work, range(3)))
    """)
    done = run("--layer", "trace,internal", "--backend", "opencl", *program)
    assert done.stderr.count("blastrace_dtrmv") == 3
    assert done.stderr.count("blastrace_internal,launch") >= 12


def test_the_call_that_overflows_is_told_from_those_that_are_handed_it(run, script):
    errors = run(*script(OVERFLOW), CHECK_NUMERICS=2).stderr
    made, handed = [line for line in errors.splitlines() if "numerics" in line][:2]
    assert re.search(r"call 3, sgemm at \S*script.py:7,", made)
    assert "made abnormal values in output c: infinity in 16 element(s), first C[0, 0]" in made
    assert "call 4, sgemm" in handed
    assert "was handed" in handed


def test_raising_stops_the_script_at_that_call_and_shows_its_line(run, script):
    done = run(*script(OVERFLOW), CHECK_NUMERICS=4, status=134)
    assert done.stdout.split() == ["0", "1"]
    assert 'script.py", line 7' in done.stderr
    assert done.stderr.splitlines()[-1].startswith("blastrace: error: call 3, sgemm")


def test_a_nonfinite_capture_keeps_only_those_calls_and_names_the_first(run, script):
    done = run("-o", "c.btrace", *script(OVERFLOW), CAPTURE="nonfinite")
    assert "call 3, sgemm" in done.stderr.splitlines()[-1]
    assert passed_on_replay("c.btrace") == 2


@pytest.mark.parametrize("limit", [0, 200])
def test_calls_past_the_capture_limit_are_still_listed(run, script, limit):
    assert "BLASTRACE_CAPTURE_LIMIT" in run("-o", "c.btrace", *script(OVERFLOW), CAPTURE_LIMIT=limit).stderr
    assert len(cli("convert", "c.btrace", "--to", "trace").stdout.splitlines()) == 4
