"""The disk cache of compiled kernels is used, never goes stale, and recovers from damage."""

import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from dasolus.core import jit

KERNEL = """
from dasolus.core.jit import kernel
{imports}

@kernel
def read(values, index):
    return values[index] + {bonus}
"""
IMPORT = "from dasolus.envs.deep.constants import BONUS"
EDIT = "\nimport pathlib; pathlib.Path('dasolus/envs/deep/constants.py').write_text('BONUS = 2')\n"
AROUND = """
from dasolus.core.jit import kernel

def around(inner):
    return kernel(lambda: inner())
"""
RULE = """
from dasolus.core.jit import rule
from dasolus.envs.loops import around

@rule
def bonus():
    return BONUS

enclosing = around(bonus)
"""
# Index 1 is past the end of the slice but inside the array, so reading it is safe without a bounds check.
SCRIPT = """
import numpy as np
from dasolus.core import jit
from dasolus.agents import main

jit.on_first_compile(lambda: print("compiled"))
try:
    print(main.read(np.array([10, 20])[:1], 1))
except IndexError:
    print("out of bounds")
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def run(tmp_path):
    """Runs a script in a new process, with a package that holds a copy of `core`, a constant and a kernel."""
    shutil.copytree(Path(jit.__file__).parent, tmp_path / "dasolus/core")
    for package in ("", "envs", "agents"):
        write(tmp_path / "dasolus" / package / "__init__.py", "")
    write(tmp_path / "dasolus/envs/deep/constants.py", "BONUS = 1")
    write(tmp_path / "dasolus/agents/main.py", KERNEL.format(imports=IMPORT, bonus="BONUS"))

    def run(script, **changes):
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_BOUNDSCHECK": "0"} | changes
        return subprocess.check_output([sys.executable, "-B", "-c", script], cwd=tmp_path, env=variables, text=True)

    return run


def test_a_kernel_is_compiled_again_when_it_must_be(run, tmp_path):
    assert run(SCRIPT) == "compiled\n21\n"
    write(tmp_path / "dasolus/training/later_layer.py", "BONUS = 2")
    assert run(SCRIPT) == "21\n"
    assert run(SCRIPT, NUMBA_BOUNDSCHECK="1") == "compiled\nout of bounds\n"
    write(tmp_path / "dasolus/envs/deep/constants.py", "BONUS = 2")
    assert run(SCRIPT) == "compiled\n22\n"


def test_code_from_before_an_edit_is_not_kept_for_after_it(run):
    imports = "import dasolus.core.jit, dasolus.envs.deep.constants"
    assert [run(imports + EDIT + SCRIPT), run(SCRIPT)] == ["compiled\n21\n", "compiled\n22\n"]


def test_modules_that_are_edited_and_reloaded_are_compiled_again(run):
    reload = "from importlib import reload; from dasolus.envs.deep import constants; reload(constants); reload(main)"
    assert [line for line in run(SCRIPT + EDIT + reload + SCRIPT).split() if line != "compiled"] == ["21", "22"]


def test_an_editors_lock_file_is_not_source(run, tmp_path):
    assert run(SCRIPT) == "compiled\n21\n"
    (tmp_path / "dasolus/envs/.#rules.py").symlink_to("nowhere")
    assert run(SCRIPT) == "21\n"


def test_an_edit_to_a_users_kernel_or_rule_is_seen(run, tmp_path):
    write(tmp_path / "dasolus/envs/loops.py", AROUND)
    write(tmp_path / "mine.py", KERNEL.format(imports="from beside import BONUS", bonus="BONUS") + RULE)
    script = "import mine, numpy; print(mine.read(numpy.arange(1), 0), mine.enclosing())"
    for bonus in ("1", "2"):
        write(tmp_path / "beside.py", f"BONUS = {bonus}")
        assert run(script).split() == [bonus, bonus]


@pytest.fixture
def reloaded(tmp_path, monkeypatch):
    """Imports a kernel afresh as part of the package, and gives its result and whether that came from the disk."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write(tmp_path / "lone_kernel.py", KERNEL.format(imports="", bonus=1))
    spec = importlib.util.spec_from_file_location(f"dasolus.core.{tmp_path.name}", tmp_path / "lone_kernel.py")

    def reloaded(kind=int):
        monkeypatch.setitem(sys.modules, spec.name, module := importlib.util.module_from_spec(spec))
        spec.loader.exec_module(module)
        return module.read(np.array([20], kind), 0), bool(module.read.stats.cache_hits)

    return reloaded


def test_a_damaged_file_is_compiled_again_and_mended(reloaded, tmp_path):
    assert [reloaded(), reloaded()] == [(21, False), (21, True)]
    [file] = (path for path in (tmp_path / "cache").rglob("*") if path.is_file())
    whole = file.read_bytes()
    middle = len(whole) // 2
    assert reloaded(float) == (21, False)
    [other] = set(file.parent.iterdir()) - {file}
    cut = [whole[:length] for length in (0, 1, 64, 65, middle, -1)]
    for damaged in [*cut, bytes(len(whole)), whole[:middle] + bytes(64) + whole[middle + 64 :], other.read_bytes()]:
        file.write_bytes(damaged)
        assert [reloaded(), reloaded()] == [(21, False), (21, True)]
    file.unlink()
    file.mkdir()  # It can be neither read nor written.
    assert reloaded() == (21, False)


def test_a_cache_that_cannot_be_written_is_done_without(reloaded, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "lone_kernel.py/cannot be a folder"))
    assert [reloaded(), reloaded()] == [(21, False)] * 2


def test_turning_the_compiler_off_is_refused_by_name():
    command = [Path(sys.executable).with_name("dasolus"), "evaluate", "xen", "--games", "2"]
    done = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "NUMBA_DISABLE_JIT" in done.stderr
