"""Refuse a machine that torch has no build for, by name. pip would only list the versions that it could not use."""

from __future__ import annotations

import sysconfig
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.tags import platform_tags

TORCH_TAGS = {"manylinux_2_28_x86_64", "manylinux_2_28_aarch64", "macosx_11_0_arm64", "win_amd64"}


class Machines(MetadataHookInterface):  # type: ignore[misc]
    def update(self, metadata: dict[str, Any]) -> None:
        if TORCH_TAGS.isdisjoint(platform_tags()):
            raise SystemExit(
                f"Decoding Playground cannot be installed on {sysconfig.get_platform()}: PyTorch 2.8 and later have no "
                "build for it. It needs 64-bit Linux with glibc, Windows on x86-64, or a Mac with Apple silicon and an "
                "arm64 Python. On any other machine, such as an Intel Mac, use the Docker image: see docs/deploying.md."
            )
        systems = "POSIX :: Linux", "MacOS", "Microsoft :: Windows"
        metadata["classifiers"] = [f"Operating System :: {system}" for system in systems]
