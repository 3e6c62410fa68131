"""Runs nvprims-run with a cache in the ways that a cache meets: cache_scenarios.py SCRATCH."""

import contextlib
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

SCRATCH = Path(sys.argv.pop())
CACHE = SCRATCH / "cache"


def program(addend: int, size: int = 2) -> Path:
    """Adds a constant of `size` elements that starts with `addend` and the next number."""
    path, tensor = SCRATCH / f"add-{addend}.mlir", f"tensor<{size}xi8>"
    data = (bytes([addend, addend + 1]) + os.urandom(size - 2)).hex()
    path.write_text(
        f"func.func @main(%x: {tensor}) -> {tensor} {{\n"
        f'  %c = nvprims.constant dense<"0x{data}"> : {tensor}\n'
        f"  %y = nvprims.add %x, %c : {tensor}\n  return %y : {tensor}\n}}\n"
    )
    return path


def start(path, *flags, cache=CACHE, preexec_fn=None, **environment):
    return subprocess.Popen(
        ["nvprims-run", path, "--input=1", "--print-stages", f"--cache-dir={cache}", *flags],
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=preexec_fn,
    )


def finish(process, path) -> str:
    output = process.communicate()[0]
    addend = int(path.stem.removeprefix("add-"))
    assert process.returncode == 0 and f"[{addend + 1}, {addend + 2}" in output, output
    return output


def run(path, *flags, **options) -> str:
    return finish(start(path, *flags, **options), path)


def hits(path, *flags, **options) -> bool:
    return "passes" not in run(path, *flags, **options)


def entries() -> list[Path]:
    return list(CACHE.glob("llvmcache-*"))


def test_second_run_hits_and_only_the_owner_may_write():
    path = program(1)
    assert [hits(path), hits(path)] == [False, True]
    assert [p.stat().st_mode & 0o077 for p in (CACHE, *entries())] == [0, 0]
    entries()[0].chmod(0o666)
    assert not hits(path)


def test_other_program_or_option_misses():
    path = program(1)
    run(path)
    assert not hits(path, "--target=reference")
    assert not hits(path, "--chip=x86-64-v2")
    path.write_text(path.read_text().replace("%x, %c", "%c, %x"))
    assert not hits(path)


def test_other_build_of_the_compiler_misses():
    path, tool = program(1), Path(shutil.which("nvprims-run"))
    run(path)
    build_id = subprocess.check_output([tool, "--version"], text=True).strip().split("+")[1]
    library = tool.parents[1] / "lib/libnvprims.so"
    other = SCRATCH / library.name
    other.write_bytes(library.read_bytes().replace(bytes.fromhex(build_id), bytes(20)))
    sanitizer = os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    assert hits(path) and not hits(path, LD_PRELOAD=str(other), ASAN_OPTIONS=sanitizer)


def test_damaged_entry_is_compiled_again():
    path = program(1)
    run(path)
    (entry,) = entries()
    whole = entry.read_bytes()
    flipped = whole[:500] + bytes([whole[500] ^ 1]) + whole[501:]
    for damaged in (b"", whole[:5], whole[:-1], flipped):
        entry.write_bytes(damaged)
        assert not hits(path)
    assert hits(path)


def test_racing_processes():
    path = program(1)
    for process in [start(path) for _ in range(8)]:
        finish(process, path)
    assert len(entries()) == 1 and hits(path)


def limit_files_to_1000_bytes():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))


def test_process_killed_while_writing():
    path = program(1)
    killed = start(path, preexec_fn=limit_files_to_1000_bytes)
    killed.communicate()
    assert killed.returncode == -signal.SIGXFSZ
    assert [entry.stat().st_size for entry in entries()] == [1000]
    assert [hits(path), hits(path)] == [False, True]


def test_unwritable_directory_only_warns():
    path = program(1)
    assert "warning: cannot write to the cache" in run(path, cache=path / "cache")


def test_size_is_capped():
    for addend in range(4):
        path = program(addend, size=400_000)
        run(path, NVPRIMS_CACHE_LIMIT_MB="1")
    assert sum(entry.stat().st_size for entry in entries()) <= 2**20
    assert hits(path)


@contextlib.contextmanager
def redis(*settings):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = f"--bind 127.0.0.1 --port {port} --requirepass sesame --dir".split()
    server = subprocess.Popen(["redis-server", *flags, SCRATCH, *settings], stdout=subprocess.PIPE)
    try:
        assert any(b"Ready to accept" in line for line in server.stdout)
        yield server, f"redis://:sesame@127.0.0.1:{port}"
    finally:
        server.kill()
        server.communicate()


def test_urls_of_redis_cli():
    path = program(1)

    def run_on_new_machine(url: str) -> str:
        shutil.rmtree(CACHE, ignore_errors=True)
        return run(path, NVPRIMS_REMOTE_CACHE=url)

    with redis("--user", "a@b", "on", ">p/%:", "~*", "+@all") as (_, url):
        server = url.split("@")[1]
        assert "passes" in run_on_new_machine(f"{url}/3")
        for credentials in ("sesame", ":%73esame", "default:sesame", "a%40b:p%2F%25%3a"):
            assert "passes" not in run_on_new_machine(f"redis://{credentials}@{server}/3")
        assert "passes" in run_on_new_machine(url), "database 0 is another"
        assert "DB index is out of range" in run_on_new_machine(f"{url}/99")
        assert "a number as the database" in run_on_new_machine(f"{url}/x")
        assert "two hex digits" in run_on_new_machine(f"redis://100%@{server}")


def test_server_that_refuses_writes_still_serves_reads():
    path = program(1)
    with redis("--user", "reader", "on", ">word", "~*", "+get") as (_, url):
        reader = url.replace(":sesame", "reader:word")
        run(path, "--target=reference", NVPRIMS_REMOTE_CACHE=url, cache=SCRATCH / "other")
        # One process: its first program misses and cannot be written, and its second hits.
        output = run(path, "--check", "--print-all", NVPRIMS_REMOTE_CACHE=reader)
        assert output.count("without writing to the remote cache") == 1
        stats = subprocess.check_output(["redis-cli", "-u", url.replace("//", "//default"), "info"])
        assert b"keyspace_hits:1\r" in stats


def test_remote_cache_then_stalled_then_stopped():
    path = program(1, size=100_000)

    def run_on_new_machine(url: str) -> str:
        shutil.rmtree(CACHE, ignore_errors=True)
        return run(path, NVPRIMS_REMOTE_CACHE=url)

    with redis() as (server, url):
        assert "passes" in run_on_new_machine(url)
        assert "passes" not in run_on_new_machine(url)
        assert hits(path), "a remote hit is kept on disk"
        assert "WRONGPASS" in run_on_new_machine(url.replace("sesame", "barley"))
        server.send_signal(signal.SIGSTOP)
        began = time.monotonic()
        assert run_on_new_machine(url).count("did not answer in time") == 1
        assert time.monotonic() - began < 20
    assert "going on without the remote cache: Connection refused" in run_on_new_machine(url)


for name, test in list(globals().items()):
    if name.startswith("test_"):
        print(name, flush=True)
        shutil.rmtree(SCRATCH, ignore_errors=True)
        SCRATCH.mkdir()
        test()
