import os
import tempfile
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("INVERSION_SHARED", Path(__file__).parents[2] / "shared"))


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings, which is not part of the repository."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the real recordings are not here")
    return SHARED / "data"


@pytest.fixture
def full_precision():
    """For parts that are called directly, so that a GPU would round their products as it may in training."""
    import jax

    with jax.default_matmul_precision("highest"):
        yield


@pytest.fixture
def cli(capsys):
    """Run a command in this process; returns its exit status and everything it printed."""
    from inversion.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return stop.value.code, printed.out + printed.err

    return run


def pytest_configure(config):
    """One cache for all test processes, so that each thing is compiled once, and none of it in the user's own."""
    if not hasattr(config, "workerinput"):
        cache = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        config.add_cleanup(cache.cleanup)
        os.environ["INVERSION_CACHE"] = os.environ["JAX_COMPILATION_CACHE_DIR"] = cache.name
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"


@pytest.fixture(scope="session")
def small_corpus(tmp_path_factory):
    from inversion.synthesis.utterances import default_words, make_prompts
    from inversion.workflows.synthesis import synthesize_corpus

    path = tmp_path_factory.mktemp("corpus") / "words.h5"
    synthesize_corpus(path, make_prompts(default_words()[::7]), tada=True)
    return path


@pytest.fixture(scope="session")
def small_run(small_corpus, tmp_path_factory):
    import inversion

    path = tmp_path_factory.mktemp("runs") / "small"
    inversion.train(small_corpus, path, hidden=(32,), steps=60)
    return path
