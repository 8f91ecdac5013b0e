import shutil
import subprocess
from pathlib import Path

import pytest
from support import ROOT


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Compiles one of the C files here into a library of its own."""

    def build(name, *flags):
        library = tmp_path_factory.mktemp(name) / f"lib{name}.so"
        source = Path(__file__).with_name(f"{name}.c")
        subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, *flags], check=True)
        return library

    return build


@pytest.fixture
def altered(tmp_path):
    """Adds text to a file in a copy of the package, and gives the folder from which commands use that copy."""

    def alter(name, text):
        shutil.copytree(ROOT / "blastrace", tmp_path / "blastrace")
        with (tmp_path / "blastrace" / name).open("a") as source:
            source.write(text)
        return tmp_path

    return alter
