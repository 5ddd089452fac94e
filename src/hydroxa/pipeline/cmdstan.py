"""Locates CmdStan, and installs it into the user's cache unless the CMDSTAN environment variable is set."""

import asyncio
import logging
import os
import platform
import shutil
from pathlib import Path

import yaml
lazy import rattler

from hydroxa.core.errors import InputError
from hydroxa.runtime.installation import BUNDLE_DIRECTORY, compute_digest, get_cache_directory

CONDA_ENVIRONMENT_PATH = BUNDLE_DIRECTORY / "envs/cmdstan.yaml"

logger = logging.getLogger("hydroxa")


def get_cmdstan_directory() -> Path:
    return Path(os.environ.get("CMDSTAN") or _get_conda_prefix() / "bin/cmdstan").absolute()


def ensure_cmdstan() -> None:
    """Make sure that `get_cmdstan_directory` is an installation. The caller must hold a lock on the cache."""
    if not os.environ.get("CMDSTAN"):
        _install_cmdstan()
    directory = get_cmdstan_directory()
    if not (directory / "makefile").is_file():
        raise InputError(f"CMDSTAN is set to {directory}, which is not a CmdStan installation.")


def _get_conda_prefix() -> Path:
    digest = compute_digest([CONDA_ENVIRONMENT_PATH.read_bytes(), platform.machine().encode()])
    return get_cache_directory() / f"cmdstan-{digest}"


def _install_cmdstan() -> None:
    """Install from conda-forge, with a compiler: many clusters can access a conda mirror but not GitHub."""
    prefix = _get_conda_prefix()
    completion_marker = prefix / "complete"
    if completion_marker.exists():
        return
    logger.info("Installing CmdStan into %s", prefix)
    shutil.rmtree(prefix, ignore_errors=True)
    environment = yaml.safe_load(CONDA_ENVIRONMENT_PATH.read_text())
    download_directory = prefix / "downloads"

    async def solve_and_install() -> None:
        gateway = rattler.Gateway(cache_dir=download_directory, show_progress=False)
        virtual_packages = rattler.VirtualPackage.detect()
        records = await rattler.solve(
            environment["channels"], environment["dependencies"], gateway, virtual_packages=virtual_packages
        )
        await rattler.install(records, prefix, cache_dir=download_directory, show_progress=False)

    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's exceptions have no common base class
        raise InputError(
            f"Could not install CmdStan from conda-forge ({error}). Run `hydroxa setup` on a host with "
            "network access, or set CMDSTAN to an installation of CmdStan 2.37 or later."
        ) from None
    shutil.rmtree(download_directory)
    completion_marker.touch()
