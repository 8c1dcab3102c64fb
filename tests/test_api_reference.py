"""The API reference has every public name, and documents every parameter. It reads the source, as the site does."""

import re
import runpy
import textwrap
from pathlib import Path

import griffe
import pytest
import yaml

ROOT = Path(__file__).parents[1]
PUBLIC_MODULES = [
    "envs",
    "envs.das_v0",
    "envs.dubh_solus_v0",
    "envs.text",
    "envs.drawing",
    "agents",
    "evaluation",
    "evaluation.replays",
    "training",
    "adapters.sb3",
    "adapters.ray_instance",
]
SECTIONS = griffe.DocstringSectionKind


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    tools, folder = runpy.run_path(str(ROOT / "docs/tools/api.py")), tmp_path_factory.mktemp("source")
    tools["link_package"](folder)
    extensions = griffe.load_extensions(tools["EntryPointsAsFunctions"])
    return griffe.load("dasolus", search_paths=[folder], extensions=extensions, allow_inspection=False)


@pytest.fixture(scope="module")
def listed():
    """The options of each entry, by its path within `dasolus`."""
    text = "\n".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs/api").glob("*.md"))
    blocks = re.findall(r"^::: dasolus\.(\S+)\n((?:    .*\n)*)", text, re.MULTILINE)
    return {path: yaml.safe_load(textwrap.dedent(block) or "options: {}")["options"] for path, block in blocks}


@pytest.fixture(scope="module")
def shown(package, listed):
    """Every entry and every member that it shows, by path."""
    objects = {}
    for path, options in listed.items():
        objects[path] = entry = package[path]
        if entry.is_class:
            own = [name for name, member in entry.members.items() if is_public_method(member)]
            members = entry.all_members if options.get("inherited_members") else entry.members
            objects |= {f"{path}.{name}": members[name] for name in options.get("members", own)}
    return objects


def is_public_method(member):
    return not member.name.startswith("_") and (member.is_function or "property" in member.labels)


def described(entry, kind):
    sections = entry.docstring.parse("google", warnings=False) if entry.docstring else []
    return [item.name.lstrip("*") for each in sections if each.kind is kind for item in each.value if item.description]


def has_constructor(entry):
    """One that is written out. A dataclass's has no lines."""
    return "__init__" in entry.all_members and bool(entry.all_members["__init__"].lineno)


def test_every_exported_name_is_in_the_reference(package, listed):
    exported = [f"{module}.{name}" for module in PUBLIC_MODULES for name in package[module].exports]
    assert len(exported) > 100
    assert [path for path in exported if path not in listed and path not in PUBLIC_MODULES] == []


def test_all_that_the_manual_and_the_examples_import_is_in_the_reference(package, listed):
    files = [ROOT / "README.md", *(ROOT / "docs").glob("*.md"), *(ROOT / "examples").glob("*.py")]
    text = "\n".join(file.read_text(encoding="utf-8") for file in files)
    imports = re.findall(r"^from dasolus\.(\S+) import (\([^)]*|[\w, ]+)", text, re.MULTILINE)
    paths = {f"{module}.{name}" for module, names in imports for name in re.findall(r"(?<!as )\b\w+", names)}
    assert len(paths) > 30
    assert [path for path in sorted(paths) if path not in listed and not package[path].is_module] == []


def test_everything_in_the_reference_begins_with_a_summary_line(shown):
    first_paragraphs = {path: each.docstring.value.split("\n\n")[0] for path, each in shown.items() if each.docstring}
    assert [path for path in shown if not first_paragraphs.get(path) or "\n" in first_paragraphs[path]] == []


def test_every_parameter_is_documented_in_order(shown, listed):
    faults = {}
    for path, entry in shown.items():
        shows_constructor = entry.is_class and listed[path].get("merge_init_into_class", True)
        if entry.is_function or (shows_constructor and has_constructor(entry)):
            names = [parameter.name for parameter in entry.parameters if parameter.name not in ("self", "cls")]
            if (documented := described(entry, SECTIONS.parameters)) != names:
                faults[path] = f"takes {names}, and documents {documented}"
    assert faults == {}


def test_every_field_of_a_result_or_of_settings_is_documented(shown):
    faults = {}
    for path, entry in shown.items():
        if entry.is_class and not has_constructor(entry):
            attributes = [each for each in entry.attributes.values() if not each.inherited]
            fields = {each.name for each in attributes if each.annotation and "property" not in each.labels}
            if mismatched := fields ^ set(described(entry, SECTIONS.attributes)):
                faults[path] = sorted(mismatched)
    assert faults == {}
