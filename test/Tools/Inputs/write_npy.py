"""Writes [[1, 2, 3], [4, 5, 6]] into a folder as .npy files, sound and broken, without NumPy."""

import pickle
import struct
import sys
from pathlib import Path


def npy(descr="<f4", shape="(2, 3)", fortran=False, version=1, values=range(1, 7), code="<6f"):
    header = f"{{'descr': {descr!r}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n".encode()
    length = struct.pack("<H" if version == 1 else "<I", len(header))
    return b"\x93NUMPY" + bytes([version, 0]) + length + header + struct.pack(code, *values)


FILES = {
    "plain": npy(),
    "with space é": npy(),
    "fortran": npy(fortran=True, values=[1, 4, 2, 5, 3, 6]),
    "big-endian": npy(descr=">f4", code=">6f"),
    "version-2": npy(version=2),
    "version-3": npy(version=3),
    "python-2": npy(shape="(2L, 3L)"),
    "version-9": npy(version=9),
    "empty": b"",
    "cut-header": npy()[:20],
    "cut-data": npy()[:-1],
    "objects": npy(descr="|O"),
    "records": npy(descr=[("a", "<f4")]),
    "strings": npy(descr="<U1"),
    "pickle": pickle.dumps([1, 2, 3]),
    "zip": b"PK\3\4",
    "text": b"1,2,3\n4,5,6\n",
    "huge": npy(shape=f"({2**62}, {2**62})"),
    "negative": npy(shape="(-2, -3)"),
    "f64": npy(descr="<f8", code="<6d"),
    "3x2": npy(shape="(3, 2)"),
}

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for name, content in FILES.items():
    (folder / f"{name}.npy").write_bytes(content)
