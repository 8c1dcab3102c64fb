"""The manual's theme, on a site of one page."""

import re
from pathlib import Path

import yaml
from mkdocs.commands.build import build
from mkdocs.config import load_config
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]


def test_the_site_follows_the_systems_scheme_after_its_first_visit(page, screenshot, tmp_path):
    theme = yaml.safe_load((ROOT / "mkdocs.yml").read_text())["theme"]
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs" / "index.md").write_text("# Home")
    (tmp_path / "mkdocs.yml").write_text(yaml.safe_dump({"site_name": "Dasolus", "theme": theme, "plugins": []}))
    build(load_config(str(tmp_path / "mkdocs.yml")))

    def expect_scheme(scheme):
        expect(page.locator("body")).to_have_attribute("data-md-color-scheme", scheme)

    page.emulate_media(color_scheme="dark")
    page.goto((tmp_path / "site" / "index.html").as_uri())
    expect_scheme("slate")
    for system, scheme in (("light", "default"), ("dark", "slate")):
        page.emulate_media(color_scheme=system)
        expect_scheme(scheme)
        page.reload()
        expect_scheme(scheme)
    screenshot("site_dark")
    for scheme in ("slate", "default", "slate"):  # Dark, light, and the system's again.
        page.get_by_title(re.compile("Switch to|Follow")).filter(visible=True).click()
        expect_scheme(scheme)
