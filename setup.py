"""Builds the C++ with `make`, and packs it with every library that a bare machine may lack."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
# These come with the C and C++ runtimes, and a process must not hold two of any.
SYSTEM_LIBRARIES = re.compile(r"lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+)\.so")


def run(*command: str | Path) -> None:
    if subprocess.run(command, cwd=ROOT).returncode:
        sys.exit(f"error: `{' '.join(map(str, command))}` failed")


def copy_license(library: Path, prefix: Path) -> None:
    owner = subprocess.run(["dpkg", "-S", f"*/{library.name}"], capture_output=True, text=True)
    package = owner.stdout.partition(":")[0]
    if (text := Path("/usr/share/doc", package, "copyright")).exists():
        (prefix / "share/licenses").mkdir(parents=True, exist_ok=True)
        shutil.copy(text, prefix / "share/licenses" / package)


def bundle_libraries(prefix: Path) -> None:
    listing = subprocess.check_output(["ldd", prefix / "lib/libnvprims.so"], text=True)
    for name, path in re.findall(r"^\s*(lib\S+) => (/.*) \(0x", listing, re.MULTILINE):
        if not SYSTEM_LIBRARIES.match(name) and not (prefix / "lib" / name).exists():
            shutil.copy(path, prefix / "lib" / name)
            if shutil.which("dpkg"):
                copy_license(Path(path), prefix)


class BuildWithCompiler(build_py):
    def run(self) -> None:
        prefix = Path(self.build_lib, "nvprims").resolve()
        if self.editable_mode:  # which uses the checkout's build folder
            return super().run()
        shutil.rmtree(prefix, ignore_errors=True)
        super().run()
        run("sh", "scripts/system_packages.sh", "check", "build")
        run("make", "build", f"PYTHON={sys.executable}")
        run("cmake", "--install", "build", "--prefix", prefix, "--component", "Programs", "--strip")
        bundle_libraries(prefix)


class BinaryDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "cp310", "abi3", super().get_tag()[2]


setup(
    cmdclass={"build_py": BuildWithCompiler, "bdist_wheel": WheelForAnyPython},
    distclass=BinaryDistribution,
    options={"build": {"build_base": "build/wheel"}},
)
