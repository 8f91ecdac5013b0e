import os

import pytest
from hypothesis import settings
from support import handle_with

from blastrace.blas.handle import finish_queues

pytest_plugins = ["pytester"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

for name in [name for name in os.environ if name.startswith("BLASTRACE_") and name != "BLASTRACE_DEVICE"]:
    del os.environ[name]


@pytest.fixture(scope="session", autouse=True)
def _no_tuning_file(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield


@pytest.fixture(autouse=True)
def _no_work_left_queued():
    """PoCL starts its linker from another thread, which aborts if the next test is changing the environment."""
    yield
    finish_queues()


@pytest.fixture
def handle():
    with handle_with() as made:
        yield made


@pytest.fixture(params=["cpu", "gpu"])
def either_handle(request):
    """A handle that runs the CPU kernels, then one that runs the GPU kernels, on whatever device there is."""
    with handle_with(is_gpu=request.param == "gpu") as made:
        yield made
