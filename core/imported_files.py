"""The source files that some code can take a function or a constant from, found without importing them."""

import ast
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

_NO_PACKAGE = ""


def imported_files(modules: Iterable[str], files: Iterable[Path]) -> set[Path]:
    """`files`, and all that they import at any remove from the top-level packages of `modules`.

    A module outside any package reaches the modules and packages in its own folder.
    """
    packages = dict(filter(None, map(_top_level_package, modules)))
    found = set(files)
    unread = list(found)
    while unread:
        new = _imports_of(unread.pop(), frozenset(packages.items())) - found
        found |= new
        unread += new
    return found


@cache
def source_of(file: Path) -> bytes:
    """As it was first read, since an edit does not reach a module that this process has imported."""
    return file.read_bytes()


def _top_level_package(name: str) -> tuple[str, Path] | None:
    """Its name and folder. An editable install gives a namespace no path, so this counts up from the module's file."""
    module = sys.modules.get(name)
    if module is None or not (file := getattr(module, "__file__", None)):
        return None
    if not module.__package__:
        return _NO_PACKAGE, Path(file).parent
    parts = module.__package__.split(".")
    return parts[0], Path(file).parents[len(parts) - 1]


@cache
def _imports_of(file: Path, packages: frozenset[tuple[str, Path]]) -> set[Path]:
    return {found for module in _modules_named(file, dict(packages)) for found in _files_of(module)}


@cache
def _files_of(module: Path) -> list[Path]:
    return [file for file in (module / "__init__.py", Path(f"{module}.py")) if file.is_file()]


def _modules_named(file: Path, packages: Mapping[str, Path]) -> Iterator[Path]:
    """Each as its path without a suffix. A name that is no module gives a path where nothing is."""

    def place_of(top: str) -> Path | None:
        return packages.get(top) or (packages[_NO_PACKAGE] / top if _NO_PACKAGE in packages else None)

    for node in _statements(_parsed_to_last_import(source_of(file))):
        if isinstance(node, ast.Import):
            for top, *inner in (alias.name.split(".") for alias in node.names):
                if place := place_of(top):  # `import a.b` also gives the names of `a`.
                    yield from (place.joinpath(*inner[:depth]) for depth in range(len(inner) + 1))
        elif isinstance(node, ast.ImportFrom):
            parts = node.module.split(".") if node.module else []
            start = file.parents[node.level - 1] if node.level else place_of(parts.pop(0))
            if start is not None:
                yield (module := start.joinpath(*parts))
                if module.is_dir():
                    yield from (module / alias.name for alias in node.names)


def _parsed_to_last_import(source: bytes) -> ast.AST:
    """Parsing every file whole would take a tenth of the time to a game's first step."""
    end = source.find(b"\n\n", max(source.rfind(b"import"), 0))
    with suppress(SyntaxError):  # The blank line may lie within a statement.
        return ast.parse(source[:end] if end > 0 else source)
    return ast.parse(source)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """At any depth. `ast.walk` would visit every expression too, which takes longer than parsing."""
    for block in ("body", "orelse", "handlers", "finalbody", "cases"):
        for inner in getattr(node, block, ()):
            yield inner
            yield from _statements(inner)
