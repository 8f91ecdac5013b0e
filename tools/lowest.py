"""Prints pip constraints that hold each dependency to the lowest version that pyproject.toml allows."""

import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    for requirement in project["dependencies"]:
        if ">=" not in requirement.partition(";")[0]:
            raise SystemExit(f"pyproject.toml gives {requirement} no lower bound")
        print(requirement.replace(">=", "==", 1))
