"""This module says where oris keeps the files that it can fetch or make again."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(
        os.environ.get("ORIS_CACHE") or platformdirs.user_cache_dir("oris", appauthor=False)
    )
