"""How the API reference reads the source and lists each layout's fields: MkDocs hooks, and an extension of Griffe."""

import re
import tempfile
import tomllib
from pathlib import Path

import griffe

from dasolus import envs
from dasolus.envs.layout import Layout

ROOT = Path(__file__).resolve().parents[2]


def link_package(folder):
    """Make `folder` hold the package `dasolus`. The checkout's folders are one package only once installed."""
    package = Path(folder, "dasolus")
    package.mkdir()
    (package / "__init__.py").touch()
    for name in tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"].values():
        (package / name).symlink_to(ROOT / name)


def on_config(config):
    on_config.folder = tempfile.TemporaryDirectory()  # It is removed with its last reference.
    link_package(on_config.folder.name)
    config.plugins["mkdocstrings"].config.handlers["python"]["paths"] = [on_config.folder.name]


on_config.mkdocs_priority = 100  # Before mkdocstrings reads its paths.


def on_page_markdown(markdown, **_):
    def with_fields(entry):
        if not isinstance(layout := getattr(getattr(envs, entry[1]), entry[2]), Layout):
            return entry[0]
        [table] = layout.tables
        rows = [table.headings, ["---"] * len(table.headings), *((f"`{name}`", *rest) for name, *rest in table.rows)]
        return "\n".join([entry[0], "", *("| " + " | ".join(map(str, row)) + " |" for row in rows)])

    return re.sub(r"^::: dasolus\.envs\.(\w+_v\d+)\.(\w+)$", with_fields, markdown, flags=re.MULTILINE)


class EntryPointsAsFunctions(griffe.Extension):
    """Shows `env = _entry_points.env` in a versioned env module as the function that it is to a caller."""

    def on_package(self, *, pkg, **_):
        methods = pkg["envs.entry_points.EntryPoints"]
        for module in pkg["envs"].modules.values():
            for name, member in list(module.members.items()):
                value = "" if member.is_alias else str(getattr(member, "value", ""))
                if value.startswith("_entry_points."):
                    module.set_member(name, as_function(name, methods[value.removeprefix("_entry_points.")]))


def as_function(name, method):
    function = griffe.Function(name, parameters=griffe.Parameters(*list(method.parameters)[1:]), returns=method.returns)
    function.docstring = griffe.Docstring(method.docstring.value, lineno=method.docstring.lineno, parent=function)
    return function
