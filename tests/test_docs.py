import re
import shutil

import pytest

from mxcy import recommend
from tests.processes import ROOT, output_of

BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
DOCS = sorted(ROOT.glob("docs/**/*.md"))
MANUAL = {page: page.read_text("utf-8") for page in [*sorted(ROOT.glob("*.md")), *DOCS]}
# These start among the files of the generated shop, and their shell blocks run too.
IN_THE_SHOP = [ROOT / name for name in ("README.md", "docs/recommenders.md", "docs/command-line.md")]
IN_THE_SHOP += ROOT.glob("docs/guides/*.md")
WITH_COMMANDS = [ROOT / "docs/tutorial.md", *IN_THE_SHOP]
PAGES = [page for page, text in MANUAL.items() if "```python" in text or page in WITH_COMMANDS]


def run_examples(page, folder):
    """Run a page's blocks in their order, in one fresh namespace. Errors give the page's own line numbers."""
    text = page.read_text("utf-8")
    blocks = [
        "\n" * text.count("\n", 0, block.start(2)) + (block[2] if block[1] == "python" else f"_sh.run({block[2]!r})")
        for block in BLOCK.finditer(text)
        if block[1] == "python" or page in WITH_COMMANDS
    ]
    program = f"""
        import contextlib, types, warnings
        warnings.simplefilter("error", mx.StorageFallbackWarning)
        sys.modules["__main__"] = main = types.ModuleType("__main__")
        if {page in WITH_COMMANDS}:
            from tests.shell_examples import Shell
            main._sh = Shell()
        # Examples may log and show progress. An exception is still reported, once the block has ended.
        with contextlib.redirect_stderr(sys.stdout):
            for block in {blocks!r}:
                exec(compile(block, {str(page)!r}, "exec"), vars(main))
    """
    return output_of(program, folder)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    recommend.datasets.write_shop(folder := tmp_path_factory.mktemp("shop"))
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, tmp_path, shop):
    if page in IN_THE_SHOP:
        shutil.copytree(shop, tmp_path, dirs_exist_ok=True)
    run_examples(page, tmp_path)


def test_a_broken_example_is_found_at_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("```python\nx = 1\n```\n\n```sh\nls\n```\n\n```python\nassert x == 2\n```\n")
    with pytest.raises(AssertionError, match=r'page\.md", line 10'):
        run_examples(page, tmp_path)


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


def test_the_manual_lists_every_model():
    built_in = [name for name, cls in recommend.models().items() if cls.__module__.startswith("mxcy.")]
    assert [name for name in built_in if f"\n| `{name}` |" not in MANUAL[ROOT / "docs/recommenders.md"]] == []
