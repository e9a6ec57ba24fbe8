"""Lists the packages, which setuptools cannot find by itself in folders with other names."""

import tomllib
from pathlib import Path

from setuptools import setup

PROJECT = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))

setup(
    packages=[
        ".".join([package, *init.parent.relative_to(folder).parts])
        for package, folder in PROJECT["tool"]["setuptools"]["package-dir"].items()
        for init in Path(folder).rglob("__init__.py")
    ]
)
