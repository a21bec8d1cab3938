import re
import shlex

import pytest

from mxcy.cli import main
from tests.processes import ROOT, output_of

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
SHELL_BLOCK = re.compile(r"^```sh\n(.*?)^```", re.MULTILINE | re.DOTALL)
DOCS = sorted(ROOT.glob("docs/**/*.md"))
MANUAL = {page: page.read_text("utf-8") for page in [*sorted(ROOT.glob("*.md")), *DOCS]}
PAGES = [page for page, text in MANUAL.items() if BLOCK.search(text)]


def run_examples(page, folder):
    """Run a page's Python blocks in one fresh namespace. Errors give the page's own line numbers."""
    text = page.read_text("utf-8")
    blocks = ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in BLOCK.finditer(text)]
    program = f"""
        import contextlib, types, warnings
        warnings.simplefilter("error", mx.StorageFallbackWarning)
        sys.modules["__main__"] = main = types.ModuleType("__main__")
        # Examples may log and show progress. An exception is still reported, once the block has ended.
        with contextlib.redirect_stderr(sys.stdout):
            for block in {blocks!r}:
                exec(compile(block, {str(page)!r}, "exec"), vars(main))
    """
    return output_of(program, folder)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, tmp_path):
    run_examples(page, tmp_path)


def test_a_broken_example_is_found_at_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 1\n```\n\n```sh\nls\n```\n\n```python\nassert x == 2\n```\n")
    with pytest.raises(AssertionError, match=r'page\.md", line 10'):
        run_examples(page, tmp_path)


@pytest.mark.parametrize("page", ["README.md", "docs/command-line.md"])
def test_the_commands_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = (f"{40 + row % 5},{row % 13},{1 + row % 4}\n" for row in range(50))
    (tmp_path / "ratings.csv").write_text("user,item,rating\n" + "".join(rows))
    commands = re.findall(r"^mxcy (.*)", "".join(SHELL_BLOCK.findall(MANUAL[ROOT / page])), re.MULTILINE)
    assert {main(shlex.split(command, comments=True)) for command in commands} == {0}


def anchors_of(text):
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", MANUAL[page], flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = (page.parent / name).resolve() if name else page
        assert target.exists() and (not anchor or anchor in anchors_of(target.read_text("utf-8"))), (name, anchor)


def test_the_readme_lists_every_page():
    assert [page.name for page in DOCS if f"({page.relative_to(ROOT)})" not in MANUAL[ROOT / "README.md"]] == []
