"""The tables of fields and options in the game pages are those of the code."""

import re
import runpy
from pathlib import Path

import pytest

from dasolus.envs import das_v0, dubh_solus_v0
from dasolus.envs.layout import Layout

DOCS = Path(__file__).parents[2] / "docs"
# A page lists only what these layouts add to the ones that they extend.
EXTENDS = {"SERIES_OBSERVATION": "OBSERVATION"}
LAYOUTS = [(module, name) for module in (das_v0, dubh_solus_v0) for name in ("OBSERVATION", "HIDDEN")]
LAYOUTS += [(das_v0, name) for name in EXTENDS]


def page(module):
    return (DOCS / f"{module.env().game.name}.md").read_text(encoding="utf-8")


def table(module, name):
    layout, inherited = getattr(module, name), getattr(module, EXTENDS[name]) if name in EXTENDS else ()
    rows = [f"| `{name}` field | Slice | Shape | Range | Meaning |", "|---|---|---|---|---|"]
    for key, field in layout.fields.items():
        if key not in inherited:
            span, shape = f"{layout[key].start}:{layout[key].stop}", " x ".join(map(str, field.shape)) or "scalar"
            rows.append(f"| `{key}` | {span} | {shape} | {field.low} to {field.high} | {field.meaning} |")
    return "\n".join(rows)


@pytest.mark.parametrize(("module", "name"), LAYOUTS, ids=lambda value: getattr(value, "__name__", value))
def test_each_layout_has_its_table(module, name):
    assert f"\n{table(module, name)}\n\n" in page(module) + "\n", f"the table should read:\n{table(module, name)}"


@pytest.mark.parametrize("module", [das_v0, dubh_solus_v0], ids=["das", "dubh_solus"])
def test_each_option_is_listed_with_its_default(module):
    section = page(module).split("## Options")[1].split("\n## ")[0]
    listed = dict(re.findall(r"^\| `(\w+)` \| `(.+?)` \|", section, re.MULTILINE))
    game = module.env().game
    defaults = dict(game.options) | ({"scenario": None} if game.scenarios else {})
    assert listed == {name: repr(default).replace("'", '"') for name, default in defaults.items()}


@pytest.mark.parametrize("module", [das_v0, dubh_solus_v0], ids=["das", "dubh_solus"])
def test_the_api_reference_lists_every_field_of_every_layout(module):
    source = (DOCS / "api" / f"{module.env().game.env_id}.md").read_text(encoding="utf-8")
    built = runpy.run_path(str(DOCS / "tools/api.py"))["on_page_markdown"](source)
    layouts = {name: each for name, each in vars(module).items() if isinstance(each, Layout)}
    assert len(layouts) >= 5
    for name, layout in layouts.items():
        entry = built.split(f"::: {module.__name__}.{name}\n")[1].split(":::")[0]
        rows = re.findall(r"^\| `(\w+)` \|.*\| (.*) \|$", entry, re.MULTILINE)
        assert rows == [(key, field.meaning) for key, field in layout.fields.items()]
