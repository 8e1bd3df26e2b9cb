"""The program and the library inside a process that is not the usual one."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from samples import birds

from oodit import Detector

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses fork and resource limits")


def run(program, environment=None, **options):
    command = [sys.executable, "-c", textwrap.dedent(program)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300} | options
    return subprocess.run(command, env=os.environ | (environment or {}), **options)


@pytest.fixture
def named(cli):
    """`m` takes its ids from a column. `new.csv` has accents and terminal codes in those."""
    table = birds(300).assign(name=[f"Noël \x1b[2J{number}" for number in range(300)])
    Detector(id="name").fit(table[:100]).save("m")
    table[100:].to_csv("new.csv", index=False)


PROGRAM = "import runpy, sys; sys.argv[1:] = {}; runpy.run_module('oodit', run_name='__main__')"
SCORE = PROGRAM.format(["score", "m", "new.csv"])


@pytest.mark.slow
def test_results_are_utf_8_in_any_locale(named):
    done = run(SCORE, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert done.stdout.decode().count("\nNoël") == 200


@pytest.mark.slow
def test_a_full_standard_output_fails_even_without_a_buffer(named):
    run(SCORE)  # so that no cache has to be written
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)); "
    with open("out.csv", "wb") as output:
        done = run(limit + SCORE, {"PYTHONUNBUFFERED": "1"}, stdout=output)
    assert (done.returncode, done.stderr.decode().strip()) == (2, "error: File too large")


@pytest.mark.slow
def test_sigterm_leaves_no_temporary_file(named):
    Path("out.csv").write_text("earlier")
    killing = "import os, signal; os.fsync = lambda _: signal.raise_signal(signal.SIGTERM); "
    done = run(killing + PROGRAM.format(["score", "m", "new.csv", "-o", "out.csv"]))
    assert done.returncode == 128 + signal.SIGTERM
    assert sorted(os.listdir()) == ["m", "new.csv", "out.csv"]
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.slow
def test_terminal_codes_are_shown_as_text(cli, named):
    outcomes = [
        cli("score m new.csv -o", Path("\x1b[2J.csv")),
        cli("score m", Path("\x1b[2J.tsv")),
        cli("audit new.csv --id name --view raw:knn"),
    ]
    for outcome in outcomes:
        assert "\x1b" not in outcome.out + outcome.err
        assert "\\x1b[2J" in outcome.out + outcome.err


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    ["--alpha 1e-320", f"--label species --view raw:forest-entropy(min_samples_leaf={10**20})"],
)
def test_absurd_numbers_are_usage_errors(cli, named, words):
    cli("fit new.csv -o other", words).refused("too")


@pytest.mark.slow
def test_a_child_forked_after_training_can_load_and_score(cli):
    done = run(
        """
        import multiprocessing, numpy, oodit, torch
        torch.set_num_threads(2)
        torch.backends.fp32_precision = "tf32"
        X = numpy.random.default_rng(0).random((300, 200))
        detector = oodit.Detector(["autoencoder(epochs=2):knn"]).fit(X)
        detector.save("m")

        def score(_):
            return oodit.load("m").outlier_score(X + 1)

        with multiprocessing.get_context("fork").Pool(1) as pool:
            scores = pool.map_async(score, [0]).get(100)[0]
        print(numpy.allclose(scores, detector.outlier_score(X + 1), rtol=1e-4))
        """,
        {"OMP_NUM_THREADS": "2"},
    )
    assert done.stdout == b"True\n", done.stderr


@pytest.mark.slow
def test_kernels_compile_in_memory_where_no_cache_can_be_written():
    done = run("""
        from numba.core.caching import CacheImpl
        CacheImpl._locator_classes = []
        import oodit
        print(oodit.Forest(3).fit([[0], [1]] * 9, [0, 1] * 9).predict([[1]]))
    """)
    assert done.stdout == b"[1]\n", done.stderr
