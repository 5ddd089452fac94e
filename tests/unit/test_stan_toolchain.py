import tempfile

from hydroxa.pipeline.stan_toolchain import select_build_directory


def test_select_build_directory_skips_path_with_space(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/scratch/my files")
    monkeypatch.setenv("HYDROXA_CACHE", "/cache")
    assert select_build_directory() == "/cache"
