# ruff: noqa: F821 (lit provides `config`)
import os
import shutil
import sys

import lit.formats

config.name = "nvprims"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "python"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(config.nvprims_build, "test")
config.environment["PATH"] = os.pathsep.join(
    [os.path.join(config.nvprims_build, "bin"), config.llvm_tools, os.environ["PATH"]]
)
# Tests run side by side, so idle threads must not spin.
config.environment["OMP_WAIT_POLICY"] = "passive"
config.environment["ASAN_OPTIONS"] = os.environ.get("ASAN_OPTIONS", "")

source = os.path.dirname(config.test_source_root)
libraries = os.path.join(config.nvprims_build, "lib")
sanitizers = " ".join(flag for flag in config.cxx_flags.split() if "sanitize" in flag)
if sanitizers:
    config.available_features.add("sanitizers")
# Each thread's stack counts as data. A sanitizer reserves terabytes, so there only time has a cap.
memory = (1024 + 32 * os.cpu_count()) << 20
caps = "--cpu=20" if sanitizers else f"--cpu=20 --data={memory}"
config.substitutions += [
    ("%capped", f"prlimit {caps}"),
    ("%python", f'"{sys.executable}"'),
    ("%llvm", os.path.dirname(config.llvm_tools)),
    ("%source", f'"{source}"'),
    ("%build", f'"{config.nvprims_build}"'),
    # Compiles a C program that can use the C API.
    (
        "%cc",
        f'{config.c_compiler} {sanitizers} -std=gnu11 -Wall -Werror -UNDEBUG -I"{source}/include"'
        f' -L"{libraries}" -Wl,-rpath,"{libraries}"',
    ),
]

# The compiler's own search for the CUDA toolkit, in the same order.
roots = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH")]
folders = [os.path.join(root, "bin") for root in roots if root]
folders += [os.environ["PATH"], "/usr/local/cuda/bin"]
if ptxas := shutil.which("ptxas", path=os.pathsep.join(folders)):
    config.available_features.add("cuda-toolkit")
    config.substitutions.append(("%ptxas", ptxas))
    config.environment["CUDA_HOME"] = os.path.dirname(os.path.dirname(os.path.realpath(ptxas)))
with open("/proc/cpuinfo") as processors:
    if "avx2" in processors.read().split():
        config.available_features.add("avx2")
if os.path.exists("/dev/nvidiactl"):
    config.available_features.add("gpu")
