import re

import pytest

from docs.refresh import DOCS, PAGES, api_reference, with_fresh_output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    assert with_fresh_output(text).split() == text.split()
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists()


def test_api_reference_is_current():
    assert (DOCS / "api.md").read_text() == api_reference()
