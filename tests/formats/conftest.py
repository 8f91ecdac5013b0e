import pytest

from blastrace.formats import Record, read_log


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """The entries of a log with this text, or these bytes."""
    path = tmp_path_factory.mktemp("formats") / "log"

    def entries(log, **options):
        path.write_bytes(log if isinstance(log, bytes) else log.encode())
        return list(read_log(path, **options))

    return entries


@pytest.fixture(scope="session")
def records(read):
    return lambda text: [entry for entry in read(text) if isinstance(entry, Record)]
