"""Entry points are found wherever `importlib.metadata` finds them."""

import shutil

import pytest

from oris.system.entry_points import entry_point_modules


@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize("metadata", ["flock-1.dist-info", "flock.egg-info"])
def test_a_group_is_listed_by_name(tmp_path, monkeypatch, metadata, is_zipped):
    assert entry_point_modules("oris.birds") == []
    site = tmp_path / "site"
    (site / metadata).mkdir(parents=True)
    (site / metadata / "METADATA").write_text("Name: flock\nVersion: 1\n")
    (site / metadata / "entry_points.txt").write_text("[oris.birds]\nb = crow\na = wren:song\n")
    monkeypatch.syspath_prepend(shutil.make_archive(site, "zip", site) if is_zipped else site)
    assert entry_point_modules("oris.birds") == ["wren", "crow"]
