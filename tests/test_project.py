"""The docs stay true, and imports run one way."""

import re
import shlex
import shutil
import tomllib
from graphlib import TopologicalSorter

import grimp
import pytest
import yaml
from manual_helpers import PAGES, ROOT, blocks, pages_with, text

from dasolus.training import load_config

LAYERS = ["core", "envs", "agents", "adapters", "evaluation", "training", "play", "cli"]


def snippets(page):
    return re.findall(r"^```python\n(.*?)^```", text(page), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if snippets(page)], ids=lambda page: page.name)
def test_the_snippets_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(snippets(page)), str(page), "exec"), {"__name__": "snippets"})


@pytest.mark.parametrize("page", pages_with(""), ids=lambda page: page.name)
def test_the_quick_commands_of_a_page_run_in_order(page, dasolus, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for line in "".join(blocks(page, "")).splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "cd":
            monkeypatch.chdir(*arguments)
        else:
            status, _, errors = dasolus(*arguments)
            assert (program, status) == ("dasolus", 0), f"{line}\n{errors}"


def test_no_two_commands_train_into_one_folder():
    """A reader goes from page to page in one checkout, and a folder that holds a run is refused."""
    folders = re.findall(r"--out (runs/\w+)", "".join(map(text, PAGES)))
    assert len(folders) == len(set(folders)) > 3


def test_the_citation_and_the_changelog_have_the_packages_version():
    citation = yaml.safe_load(text(ROOT / "CITATION.cff"))
    project = tomllib.loads(text(ROOT / "pyproject.toml"))["project"]
    assert (citation["version"], citation["license"]) == (project["version"], project["license"])
    assert re.search(r"^## (.*)", text(ROOT / "CHANGELOG.md"), re.MULTILINE)[1] == project["version"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_every_package_and_its_files_are_in_the_wheel():
    settings = tomllib.loads(text(ROOT / "pyproject.toml"))["tool"]["setuptools"]
    packages = {path.parent for layer in (*LAYERS, "configs") for path in (ROOT / layer).rglob("__init__.py")}
    shipped = set()
    for folder in packages:
        name = ".".join(["dasolus", *folder.relative_to(ROOT).parts])
        assert name in settings["packages"]
        patterns = ["*.py", *settings["package-data"]["*"], *settings["package-data"].get(name, [])]
        shipped |= {path for pattern in patterns for path in folder.glob(pattern)}
    present = {path for folder in packages for path in folder.rglob("*.*") if "__pycache__" not in path.parts}
    assert present - shipped == set()


def test_the_training_pages_list_every_key():
    page, keys = "".join(text(ROOT / "docs" / f"{name}.md") for name in ("training", "learners", "pretrained")), []
    for key, value in load_config({"game": "das"}).as_stored().items():
        is_section = isinstance(value, dict) and key not in ("game_options", "opponents")
        keys += [f"{key}.{inner}" for inner in value] if is_section else [key]
    assert [name for name in keys if f"`{name}`" not in page] == []


def test_no_module_imports_itself_by_any_path():
    """import-linter checks the layers, and circles among siblings. This also covers a package and its own modules."""
    graph = grimp.build_graph(*(f"dasolus.{layer}" for layer in LAYERS), cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100


def test_no_kernel_lets_the_compiler_change_its_rounding():
    """A kernel that was just compiled would then differ from its copy in the cache, and so would seeded runs."""
    sources = [path for folder in (*LAYERS, "benchmarks") for path in (ROOT / folder).rglob("*.py")]
    assert len(sources) > 100 and [path for path in sources if re.search(r"fastmath\W*[=:]", text(path))] == []
