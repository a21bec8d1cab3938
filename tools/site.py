"""MkDocs hooks that add the top-level pages and the API reference to the site. `make docs` runs them."""

import posixpath
import re
import sys
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from tools import reference  # noqa: E402

PLACES = {"README.md": "index.md", "CONTRIBUTING.md": "contributing.md", "CHANGELOG.md": "changelog.md"}
LINK = re.compile(r"(?<=\]\()(?!https?:)[^)#\s]+(?=[)#])")


def place_of(source: str) -> str:
    """Return where a file of the checkout is on the site."""
    if source.startswith("docs/"):
        return source.removeprefix("docs/")
    return PLACES.get(source, f"source/{source}.md")


def resolve(link: str, source: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), link))


def on_files(files: Files, config: MkDocsConfig) -> None:
    linked = set()
    for source in [*PLACES, *(f"docs/{file.src_uri}" for file in files.documentation_pages())]:
        text = (ROOT / source).read_text("utf-8")
        linked |= {resolve(link, source) for link in LINK.findall(text)}
        if source in PLACES:
            files.append(File.generated(config, PLACES[source], content=text))
    for source in linked:
        if place_of(source).startswith("source/") and (path := ROOT / source).is_file():
            text = f"# {source}\n\n````{path.suffix[1:]}\n{path.read_text('utf-8')}\n````\n"
            files.append(File.generated(config, place_of(source), content=text, inclusion=InclusionLevel.NOT_IN_NAV))
    section = next(entry["API reference"] for entry in config.nav if "API reference" in entry)
    for module, text in reference.pages().items():
        files.append(File.generated(config, f"reference/{module}.md", content=text))
        section.append({module: f"reference/{module}.md"})


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Links are written for the checkout. Point them at where their targets are on the site."""
    place = page.file.src_uri
    if place.startswith(("reference/", "source/")):
        return markdown
    source = next((source for source in PLACES if PLACES[source] == place), f"docs/{place}")
    folder = posixpath.dirname(place) or "."
    return LINK.sub(lambda link: posixpath.relpath(place_of(resolve(link[0], source)), folder), markdown)
