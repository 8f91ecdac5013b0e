import pytest

from blastrace.formats import Record, read_log
from blastrace.routines import Role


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


@pytest.fixture(scope="session")
def spelled(records):
    """Each call of a log as its name, flags, integers and known scalars, without its operands, types and options."""

    def spell(call):
        names = [
            name for name, role in call.routine.roles.items() if role not in (Role.OPERAND, Role.TYPE, Role.OPTION)
        ]
        words = ["?" if (value := call.args[name]) is None else str(value).removesuffix(".0") for name in names]
        return " ".join([call.name, *words])

    return lambda text: [spell(record.call) for record in records(text + "\n")]
