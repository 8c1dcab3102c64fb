"""The disk cache of compiled kernels is used, never goes stale, and recovers from damage."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

KERNEL = """
from dasolus.core.jit import kernel
{imports}

@kernel
def read(values, index):
    return values[index] + {bonus}
"""
# Index 1 is past the end of the slice but inside the array, so reading it is safe without a bounds check.
SCRIPT = """
import numpy as np
from dasolus.core import jit
from tiny import main

jit.on_first_compile(lambda: print("compiled"))
try:
    print(main.read(np.array([10, 20])[:1], 1))
except IndexError:
    print("out of bounds")
"""
# Each way to reach a constant: the file that holds it, the kernel's imports, and its name there.
ROUTES = {
    "relative": ("a.py", "from .a import BONUS", "BONUS"),
    "absolute": ("b.py", "from tiny.b import BONUS", "BONUS"),
    "dotted": ("c.py", "import tiny.c", "tiny.c.BONUS"),
    "submodule": ("d.py", "from tiny import d", "d.BONUS"),
    "package": ("e/__init__.py", "from .e import BONUS", "BONUS"),
    "own_package": ("f/__init__.py", "from . import BONUS", "BONUS"),
    "handler": ("g.py", "try:\n    import nothing\nexcept ImportError:\n    from .g import BONUS", "BONUS"),
    "function": ("h.py", "def find():\n    from .h import BONUS\n    return BONUS\nBONUS = find()", "BONUS"),
    "relayed": ("i.py", "from .relay import BONUS", "BONUS"),
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def run(tmp_path):
    """Runs a script in a new process, beside the package `tiny`."""
    write(tmp_path / "tiny/__init__.py", "")
    write(tmp_path / "tiny/main.py", KERNEL.format(imports="", bonus=1))

    def run(script, **changes):
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_BOUNDSCHECK": "0"} | changes
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, env=variables, text=True)

    return run


def test_a_kernel_is_compiled_again_just_when_it_must_be(run, tmp_path):
    assert run(SCRIPT) == "compiled\n21\n"
    write(tmp_path / "tiny/unrelated.py", "BONUS = 2")
    assert run(SCRIPT) == "21\n"
    assert run(SCRIPT, NUMBA_BOUNDSCHECK="1") == "compiled\nout of bounds\n"


def test_an_edit_is_seen_through_every_kind_of_import(run, tmp_path):
    write(tmp_path / "tiny/relay.py", "from tiny.i import *")
    script = "import importlib, numpy"
    for name, (_, imports, bonus) in ROUTES.items():
        module = f"f/{name}" if name == "own_package" else name
        write(tmp_path / f"tiny/{module}.py", KERNEL.format(imports=imports, bonus=bonus))
        script += f"\nprint(importlib.import_module('tiny.{module.replace('/', '.')}').read(numpy.arange(1), 0))"
    for bonus in ("1", "2"):
        for file, _, _ in ROUTES.values():
            write(tmp_path / "tiny" / file, f"BONUS = {bonus}")
        assert dict(zip(ROUTES, run(script).split(), strict=True)) == dict.fromkeys(ROUTES, bonus)


def test_an_edit_is_seen_from_a_module_outside_any_package(run, tmp_path):
    write(tmp_path / "lone.py", KERNEL.format(imports="from beside import BONUS", bonus="BONUS"))
    script = "import lone, numpy; print(lone.read(numpy.arange(1), 0)); lone.read.recompile()"
    for bonus in ("1", "2"):
        write(tmp_path / "beside.py", f"BONUS = {bonus}")
        assert run(script).split() == [bonus]


@pytest.fixture
def reloaded(tmp_path, monkeypatch):
    """Imports a kernel afresh, and gives its result and whether that came from the disk."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write(tmp_path / "lone_kernel.py", KERNEL.format(imports="", bonus=1))
    monkeypatch.syspath_prepend(tmp_path)

    def reloaded(kind=int):
        read = importlib.import_module("lone_kernel").read
        result = read(np.array([20], kind), 0)
        del sys.modules["lone_kernel"]
        return result, bool(read.stats.cache_hits)

    return reloaded


def test_a_damaged_file_is_compiled_again_and_mended(reloaded, tmp_path):
    assert [reloaded(), reloaded()] == [(21, False), (21, True)]
    [file] = (path for path in (tmp_path / "cache").rglob("*") if path.is_file())
    whole = file.read_bytes()
    middle = len(whole) // 2
    assert reloaded(float) == (21, False)
    [other] = set(file.parent.iterdir()) - {file}
    cut = [whole[:length] for length in (0, 1, 32, 33, middle, -1)]
    for damaged in [*cut, bytes(len(whole)), whole[:middle] + bytes(64) + whole[middle + 64 :], other.read_bytes()]:
        file.write_bytes(damaged)
        assert [reloaded(), reloaded()] == [(21, False), (21, True)]
    file.unlink()
    file.mkdir()  # It can be neither read nor written.
    assert reloaded() == (21, False)


def test_a_module_that_is_edited_and_reloaded_is_compiled_again(reloaded, tmp_path):
    assert reloaded() == (21, False)
    write(tmp_path / "lone_kernel.py", KERNEL.format(imports="", bonus=2))
    assert reloaded() == (22, False)


def test_a_cache_that_cannot_be_written_is_done_without(reloaded, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "lone_kernel.py/cannot be a folder"))
    assert [reloaded(), reloaded()] == [(21, False)] * 2


def test_turning_the_compiler_off_is_refused_by_name():
    command = [Path(sys.executable).with_name("dasolus"), "evaluate", "xen", "--games", "2"]
    done = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "NUMBA_DISABLE_JIT" in done.stderr
