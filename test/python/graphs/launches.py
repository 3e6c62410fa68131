"""A host with a runtime of its own, for the output of `--nvprims-gpu-launch-pipeline`.

It follows docs/embedding.md and uses stock tools alone. Kernels become loops over blocks and
threads on the CPU, so they first get schedules in which threads never meet.
"""

import ctypes
import re
import subprocess
import tempfile
from collections.abc import Sequence
from ctypes import c_int64, c_void_p
from functools import partial
from pathlib import Path
from typing import Any

import torch
from nvprims._calling import native

from .module import TYPES, Module

LOWERING = """
    --llvm-request-c-wrappers --convert-linalg-to-loops --expand-strided-metadata --lower-affine
    --convert-vector-to-scf --convert-math-to-libm --convert-scf-to-cf --convert-to-llvm
    --reconcile-unrealized-casts
""".split()
# It rounds to bf16 where the CPU cannot.
RUNNER_UTILS = "/usr/lib/llvm-22/lib/libmlir_c_runner_utils.so"
INDICES = "%thread_id: index, %block_id: index, %grid_dim: index"
ON_THE_CPU = {
    r"gpu.module @\w+ \{\n((?: {4}.*\n)*)  \}\n": r"\1",
    r" attributes \{gpu.container_module\}": "",
    r"gpu.func (@\w+)\((.*)\) kernel .*": rf"func.func private \1({INDICES}, \2) {{",
    r"%(\w+) = gpu.(thread_id|block_id|grid_dim) +x": r"%\1 = arith.maxui %\2, %\2 : index",
    r"gpu.return": "return",
    r".*gpu.wait.*\n": "",
    r"(%\w+), %\w+ = gpu.alloc async \[%\w+\] (\(.*\))": r"\1 = memref.alloc\2",
    r"%\w+ = gpu.dealloc async \[%\w+\]": "memref.dealloc",
    r"%\w+ = gpu.memcpy async \[%\w+\] (%\w+), (%\w+) : (\S+), (\S+)": (
        r"linalg.copy ins(\2 : \4) outs(\1 : \3)"
    ),
    r"%\w+ = gpu.memset async \[%\w+\] (%\w+), (%\w+) : (\S+), (\S+)": (
        r"linalg.fill ins(\2 : \4) outs(\1 : \3)"
    ),
}
LAUNCH = re.compile(
    r"gpu.launch_func +@\w+::(@\w+) blocks in \((%\w+), (%\w+).* threads in \((%\w+).* args\((.*)\)"
)
DRAW_SEED = """func.func @main() -> tensor<i64> {
  %seed = nvprims.philox_seed_like : tensor<i64>
  return %seed : tensor<i64>
}"""


class ThreadsMeet(Exception):
    """A kernel has no schedule that loops could stand in for."""


def _as_loops(launch: re.Match[str]) -> str:
    kernel, blocks, one, threads, arguments = launch.groups()
    names, types = zip(*(a.split(" : ") for a in re.split(r", (?=%)", arguments)), strict=True)
    return f"""scf.execute_region {{
      %first = arith.constant 0 : index
      scf.for %block = %first to {blocks} step {one} {{
        scf.for %thread = %first to {threads} step {one} {{
          func.call {kernel}(%thread, %block, {blocks}, {", ".join(names)})
              : (index, index, index, {", ".join(types)}) -> ()
      }} }}
      scf.yield
    }}"""


def _describe(tensor: torch.Tensor) -> ctypes.Array[c_int64]:
    tensor = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    words = [tensor.data_ptr(), tensor.data_ptr(), 0, *tensor.shape, *tensor.stride()]
    return (c_int64 * len(words))(*words)


def _view(descriptor: int, rank: int, dtype: torch.dtype) -> torch.Tensor:
    _, data, offset, *rest = (c_int64 * (3 + 2 * rank)).from_address(descriptor)
    sizes, strides = rest[:rank], rest[rank:]
    if 0 in sizes:
        return torch.empty(sizes, dtype=dtype)
    count = offset + 1 + sum((n - 1) * step for n, step in zip(sizes, strides, strict=True))
    memory = (ctypes.c_char * (count * dtype.itemsize)).from_address(data)
    return torch.frombuffer(memory, dtype=dtype).as_strided(sizes, strides, offset)


def _call_library(routine: str, dtype: torch.dtype, words: Sequence[int]) -> None:
    count = 4 if routine == "matmul_bias" else 3
    unranked = [(c_int64 * 2).from_address(word) for word in words[:count]]
    *operands, out = (_view(descriptor, rank, dtype) for rank, descriptor in unranked)
    a, b, *bias = (operand.double() for operand in operands)
    if routine.startswith("matmul"):
        out.copy_(a @ b + sum(bias))
        return
    n = out.ndim - 2
    *geometry, groups, transposed = words[count:]
    stride, padding, dilation = (geometry[i * n : i * n + n] for i in range(3))
    # The gradients are those of a convolution between the two feature maps.
    stand_in = torch.zeros(out.shape, dtype=torch.double, requires_grad=True)
    x, w, y = {"input": (stand_in, b, a), "weight": (b, stand_in, a)}.get(
        routine.split("_")[-2], (a, b, out)
    )
    rests = zip(y.shape[2:], x.shape[2:], w.shape[2:], stride, padding, dilation, strict=True)
    extra = [(m - (i - 1) * s + 2 * p - d * (k - 1) - 1) * transposed for m, i, k, s, p, d in rests]
    result = torch.convolution(
        x, w, None, stride, padding, dilation, transposed != 0, extra, groups
    )
    out.copy_(result if y is out else torch.autograd.grad(result, stand_in, y)[0])


class LaunchedModule:
    """Stands in for `Module`."""

    def __init__(self, text: str) -> None:
        text = native.transform(text, "nvprims-kernel-pipeline{target=cuda sm=75}")
        text = re.sub(r"<(row|column)_reduction[^>]*>", "<column_reduction>", text)
        text = re.sub(r"<serial[^>]*>", "<serial>", text)
        text = re.sub(r"<transpose[^>]*>", "<pointwise>", text)
        text = native.transform(text, "nvprims-gpu-launch-pipeline")
        if "gpu.barrier" in text or "gpu.shuffle" in text:
            raise ThreadsMeet
        self.signature = re.search(r"func.func @main\((.*)\)(?: -> (.*))? \{", text)
        declared = re.findall(r"func.func private @(\w+)\((.*?)\)(?: -> \w+)?$", text, re.MULTILINE)
        for pattern, replacement in ON_THE_CPU.items():
            text = re.sub(pattern, replacement, text)
        text = LAUNCH.sub(_as_loops, text)
        for command in (["mlir-opt-22", *LOWERING], ["mlir-translate-22", "--mlir-to-llvmir"]):
            text = subprocess.check_output(command, input=text, text=True)
        stubs = "".join(
            f'void *{name}_hook; __asm__(".globl _mlir_ciface_{name}\\n'
            f'_mlir_ciface_{name}: jmp *{name}_hook(%rip)");\n'
            for name, _ in declared
        )
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "a.ll").write_text(text)
            Path(folder, "b.c").write_text(stubs)
            flags = "-shared -fPIC -Wl,-Bsymbolic -w a.ll b.c -lm -o a.so".split()
            flags.append(f"-Wl,-rpath,{Path(RUNNER_UTILS).parent}")
            subprocess.run(["clang-22", *flags, RUNNER_UTILS], cwd=folder, check=True)
            self.library = ctypes.CDLL(f"{folder}/a.so")
        self.seeds = Module(DRAW_SEED, "cpu")
        self.hooks = []
        for name, parameters in declared:
            count = len(re.split(r", (?=memref|i64)", parameters))
            hook = ctypes.CFUNCTYPE(c_int64, *[c_int64] * count)(partial(self._serve, name))
            c_void_p.in_dll(self.library, f"{name}_hook").value = ctypes.cast(hook, c_void_p).value
            self.hooks.append(hook)

    def _serve(self, name: str, *words: int) -> int:
        routine, _, element = name.removeprefix("nvprims_").rpartition("_")
        dtype = next((dtype for dtype, spelling in TYPES.items() if spelling == element), None)
        if name == "nvprims_seed":
            self.seeds.run([], [_view(words[0], 0, torch.int64)])
        elif routine == "read":
            return int(_view(words[0], 0, dtype))
        else:
            _call_library(routine, dtype, words)
        return 0

    def reseed(self, seed: int) -> None:
        self.seeds.reseed(seed)

    def run(
        self, arguments: Sequence[torch.Tensor], results: Sequence[torch.Tensor], **_: Any
    ) -> None:
        types = re.findall(r"%\w+: (\w+)", self.signature[1])
        passed: list[Any] = [
            _describe(x) if kind == "memref" else c_int64(int(x))
            for x, kind in zip(arguments, types, strict=True)
        ]
        fresh = [y for y in results if not any(y is x for x in arguments)]
        fresh = [torch.view_as_real(y) if y.is_complex() else y for y in fresh]
        returned = (c_int64 * sum(3 + 2 * y.ndim for y in fresh))()
        self.library["_mlir_ciface_main"](*([returned] if fresh else []), *passed)
        descriptor = ctypes.addressof(returned)
        for y in fresh:
            y.copy_(_view(descriptor, y.ndim, y.dtype))
            descriptor += 8 * (3 + 2 * y.ndim)
