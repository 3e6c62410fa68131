"""Installs conda-forge's oneDNN 3 into a folder: fetch_onednn.py DESTINATION.

Debian 12 has only oneDNN 2. This needs py-rattler, and no conda.
"""

import asyncio
import shutil
import struct
import sys
import tempfile
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve

PACKAGE = "onednn ==3.13.4 omp_*"

SHT_DYNSYM, SHT_GNU_VERNEED, SHT_GNU_VERSYM = 11, 0x6FFFFFFE, 0x6FFFFFFF


def accept_older_libstdcxx(library: bytes) -> bytes:
    """Rebinds __cxa_call_terminate to std::terminate.

    It is the one symbol that oneDNN takes from a libstdc++ newer than Debian 12's, and all that it
    does is end the process. Shipping a newer libstdc++ would not help, since PyTorch has loaded
    the system's by the time that oneDNN is opened.
    """
    elf = bytearray(library)
    (table,) = struct.unpack_from("<Q", elf, 0x28)
    (count,) = struct.unpack_from("<H", elf, 0x3C)
    headers = [struct.unpack_from("<IIQQQQII", elf, table + 64 * i) for i in range(count)]
    sections = {header[1]: header[4:] for header in headers}
    symbols, symbols_size, link, _ = sections[SHT_DYNSYM]
    strings = headers[link][4]

    def name_at(offset: int) -> bytes:
        return bytes(elf[strings + offset : elf.index(0, strings + offset)])

    versions = {}
    need, _, _, files = sections[SHT_GNU_VERNEED]
    for _ in range(files):
        _, entries, _, first, next_need = struct.unpack_from("<HHIII", elf, need)
        entry = need + first
        for _ in range(entries):
            name, next_entry = struct.unpack_from("<II", elf, entry + 8)
            versions[name_at(name)] = entry
            entry += next_entry
        need += next_need

    # The entry keeps its index, which the symbol refers to, and takes the other's hash and name.
    new, old = versions[b"CXXABI_1.3.15"], versions[b"GLIBCXX_3.4"]
    elf[new : new + 4] = elf[old : old + 4]
    elf[new + 8 : new + 12] = elf[old + 8 : old + 12]

    users = []
    (index,) = struct.unpack_from("<H", elf, new + 6)
    for i in range(symbols_size // 24):
        if struct.unpack_from("<H", elf, sections[SHT_GNU_VERSYM][0] + 2 * i) == (index,):
            users += struct.unpack_from("<I", elf, symbols + 24 * i)
    if [name_at(name) for name in users] != [b"__cxa_call_terminate"]:
        sys.exit("error: this oneDNN needs more of a new libstdc++ than __cxa_call_terminate")
    replacement = b"_ZSt9terminatev\0"
    elf[strings + users[0] : strings + users[0] + len(replacement)] = replacement
    return bytes(elf)


async def download(scratch: Path) -> Path:
    """Returns a prefix with oneDNN alone, since the system has the libraries that it needs."""
    records = await solve(
        ["conda-forge"],
        [PACKAGE],
        gateway=Gateway(cache_dir=scratch / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(
        [record for record in records if record.name.normalized == "onednn"],
        target_prefix=scratch / "prefix",
        cache_dir=scratch / "packages",
        show_progress=False,
    )
    return scratch / "prefix"


def main() -> None:
    destination = Path(sys.argv[1]).resolve()
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
        prefix = asyncio.run(download(Path(scratch)))
        staged = Path(scratch, "staged")
        shutil.copytree(prefix / "include", staged / "include")
        shutil.copytree(prefix / "share/doc/dnnl", staged / "licenses")
        (staged / "lib").mkdir()
        library = (prefix / "lib/libdnnl.so.3").read_bytes()
        (staged / "lib/libdnnl.so.3").write_bytes(accept_older_libstdcxx(library))
        (staged / "lib/libdnnl.so").symlink_to("libdnnl.so.3")
        shutil.rmtree(destination, ignore_errors=True)
        staged.rename(destination)


if __name__ == "__main__":
    main()
