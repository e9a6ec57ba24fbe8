"""Compiles the engine with mypyc. ORIS_COMPILE=0 installs it as plain Python, for quick edits."""

import os
import runpy
import shutil
import sys
import tomllib
from pathlib import Path

from setuptools import setup

COMPILED: dict[str, str] = runpy.run_path("server/runtime/compiled_modules.py")["COMPILED"]
STAGE = Path("build/stage")

FOLDERS: dict[str, str] = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["tool"][
    "setuptools"
]["package-dir"]


def packages() -> list[str]:
    return [
        ".".join([package, *init.parent.relative_to(folder).parts])
        for package, folder in FOLDERS.items()
        for init in Path(folder).rglob("__init__.py")
    ]


def extensions() -> list:
    if os.environ.get("ORIS_COMPILE") == "0":
        return []
    from mypyc.build import mypycify

    # mypyc names a module by its path, so it must see the folders under their import names.
    shutil.rmtree(STAGE, ignore_errors=True)
    for package, folder in FOLDERS.items():
        shutil.copytree(folder, STAGE.joinpath(*package.split(".")), dirs_exist_ok=True)
    paths = [
        str(path)
        for folder, names in COMPILED.items()
        for name in names.split()
        for path in sorted((STAGE / "oris" / folder).glob(f"{name}.py"))
        if path.stem != "__init__"
    ]
    # The rest of the package is checked by `make lint`, where all that it imports is installed.
    options = ["--config-file=", "--follow-imports=silent", "--ignore-missing-imports"]
    options.append("--no-site-packages")  # mypy would take minutes over installed packages.
    built = mypycify(
        [*options, "--cache-dir=build/mypy", *paths],
        opt_level="2",
        debug_level="0",
        group_name="oris.engine",
    )
    generated = Path("build/oris/__native_engine.c")
    tuned = runpy.run_path("tools/tuning.py")["tuned"]
    generated.write_text(tuned(generated.read_text("utf-8")), "utf-8")
    # Ints must wrap, and a fused multiply-add would give other bits on some processors.
    flags = ["/fp:strict"] if sys.platform == "win32" else ["-fwrapv", "-ffp-contract=off"]
    for extension in built:
        extension.extra_compile_args = [*extension.extra_compile_args, *flags]
    return built


setup(packages=packages(), ext_modules=extensions())
