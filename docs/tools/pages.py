"""MkDocs hooks that turn pages written for the repository into a site.

The README becomes the home page. A file or a folder that a page links to gets a page of its own, under `files`.
Headings get GitHub's anchors.
"""

import logging
import posixpath
import re
from collections import Counter
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).resolve().parents[2]
DOCS, README = ROOT / "docs", ROOT / "README.md"
# Code matches first, so that nothing inside it is taken for a link.
LINK = re.compile(
    r"(?P<ticks>`+).*?(?P=ticks)"
    r"""|(?P<start>\]\(|^\[[^\]\n]+\]: |<(?:img|a)\b[^>]*?\b(?:src|href)=")(?P<url>[^\s)"]+)""",
    re.DOTALL | re.MULTILINE,
)
log = logging.getLogger("mkdocs.hooks.pages")
anchors_used = Counter()


def github_anchor(heading, separator):
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", separator)
    earlier = anchors_used[anchor]
    anchors_used[anchor] += 1
    return f"{anchor}{separator}{earlier}" if earlier else anchor


def on_config(config):
    config.mdx_configs["toc"]["slugify"] = github_anchor


def on_page_markdown(markdown, **_):
    anchors_used.clear()


def on_files(files, config):
    files.append(File.generated(config, "index.md", abs_src_path=str(README)))
    for page in files.documentation_pages():
        source = Path(page.abs_src_path)
        page.content_string = with_site_links(page.content_string, source, page.src_uri, files, config)


def with_site_links(markdown, source, uri, files, config):
    def replaced(match):
        url = urlsplit(match["url"] or "")
        if url.scheme or url.netloc or not url.path or url.path.startswith("/"):
            return match[0]
        target = (source.parent / unquote(url.path)).resolve()
        if not target.exists() or not target.is_relative_to(ROOT):
            log.warning("%s links to %s, which is not in the repository", source.relative_to(ROOT), match["url"])
            return match[0]
        link = relative_link(place_in_site(target, files, config), uri)
        if match["start"].startswith("<"):  # MkDocs leaves HTML as it is.
            link = re.sub(r"\.md$", ".html", link)
        return match["start"] + link + f"#{url.fragment}" * bool(url.fragment)

    return LINK.sub(replaced, markdown)


def relative_link(target_uri, page_uri):
    return quote(posixpath.relpath(target_uri, posixpath.dirname(page_uri) or "."))


def place_in_site(path, files, config):
    """Where the site shows a file or a folder of the repository. It is added if it is not there yet."""
    if path == README:
        return "index.md"
    if path.is_relative_to(DOCS):
        own = files.get_file_from_path((path / "index.md" if path.is_dir() else path).relative_to(DOCS).as_posix())
        if own and own.inclusion.is_included():
            return own.src_uri
    name = path.relative_to(ROOT).as_posix()
    uri = "files/" + re.sub(r"(^|/)\.", r"\1_", name)  # MkDocs leaves out hidden files.
    if path.is_dir():
        entries = sorted(each for each in path.iterdir() if not each.name.startswith((".", "__pycache__")))
        links = (relative_link(place_in_site(each, files, config), f"{uri}.md") for each in entries)
        body = "\n".join(f"- [`{each.name}`]({link})" for each, link in zip(entries, links, strict=True))
    else:
        try:
            text = path.read_text(encoding="utf-8").rstrip()
        except UnicodeDecodeError:
            return added(File.generated(config, uri, abs_src_path=str(path)), files)
        fence = "```" + max(re.findall("`+", text), key=len, default="")
        body = f"{fence}{path.suffix[1:]}\n{text}\n{fence}"
    content = f"---\nsearch: {{exclude: true}}\n---\n# `{name}`\n\n{body}\n"
    return added(File.generated(config, f"{uri}.md", content=content, inclusion=InclusionLevel.NOT_IN_NAV), files)


def added(file, files):
    if not files.get_file_from_path(file.src_uri):
        files.append(file)
    return file.src_uri
