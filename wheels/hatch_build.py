"""Tells hatchling what goes into a wheel. make builds all of it: see wheels/build.mk."""

import os
import platform
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

NEEDS = (
    "Building fatmodel from source needs Debian 12, with the packages that `make deps-build` "
    "installs. Anywhere else, install a built wheel: see docs/install.md."
)


def make(root: str, target: str) -> None:
    if sys.platform != "linux":
        raise RuntimeError(NEEDS)
    variables = [
        f"WHEEL_PYTHON={sys.executable}",
        f"PYTHON_INCLUDE={sysconfig.get_path('include')}",
    ]
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    try:
        subprocess.run(
            ["make", "-s", jobs, "BUILD=build", *variables, target], cwd=root, check=True
        )
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        raise RuntimeError(f"{error}\n{NEEDS}") from None


class Hook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            make(self.root, "python")
            return
        # make sets this when it runs hatchling in a finished layout. pip starts from the source.
        tag, layout = os.environ.get("FATMODEL_WHEEL_PLATFORM"), Path()
        if not tag:
            tag = f"manylinux_2_28_{platform.machine()}"
            layout = Path("build/wheel-work", tag)
            make(self.root, str(layout / "ready"))
        about = f"{self.metadata.name.replace('-', '_')}-{self.metadata.version}.dist-info"
        build_data["tag"] = f"cp311-abi3-{tag}"
        build_data["pure_python"] = False
        build_data["force_include"] = {
            str(layout / "package"): "fatmodel",
            str(layout / "licenses"): f"{about}/licenses",
        }
