"""Prints the requirements in pyproject.toml, each pinned to its lower bound."""

import re
import tomllib
from pathlib import Path


def lowest_versions() -> dict[str, str]:
    """Of the base install and of every extra that users install."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    extras = [names for extra, names in project["optional-dependencies"].items() if extra != "dev"]
    versions = {}
    for requirement in [*project["dependencies"], *(name for names in extras for name in names)]:
        if not (match := re.match(r"(.+?)>=([\d.]+)", requirement)):
            raise SystemExit(f"{requirement} needs a lower bound in pyproject.toml")
        versions[match[1]] = match[2]
    return versions


if __name__ == "__main__":
    for name, version in lowest_versions().items():
        print(f"{name}=={version}")
