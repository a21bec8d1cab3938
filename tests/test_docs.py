import re

import pytest

from tests.processes import ROOT, output_of

BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text("utf-8"))
]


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
