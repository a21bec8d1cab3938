from tools.generate import generated_files


def test_generated_functions_match_the_operators():
    stale = [path.name for path, text in generated_files().items() if path.read_text() != text]
    assert not stale, "run `make generate`"
