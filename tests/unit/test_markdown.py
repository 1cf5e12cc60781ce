"""Sections and lists are found as a renderer finds them."""

import pytest

from autoresearch.markdown import list_items
from autoresearch.search.strategy import Strategy

BETWEEN = ["## About the rate\n", "```sh\n# a comment\n- no item\n```\n", "Some words.\n", "<!--\n# old\n-->\n"]


@pytest.mark.parametrize("between", BETWEEN)
@pytest.mark.parametrize("heading", ["# Hypotheses", "Hypotheses\n===", "# **Hypotheses** to test"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_every_hypothesis_is_found(between, heading, line_end):
    prose = f"# Goal\n- no\n\n{heading}\n- a `LR` of\n  0.1\n\n{between}\n1. b\n   - why\n\n# Rules\n- no\n"
    strategy = Strategy(hypotheses=[]).with_hypotheses_of(prose.replace("\n", line_end))
    assert strategy.hypotheses == ["a `LR` of 0.1", "b why"]


@pytest.mark.parametrize("text", ["<ideas>\n- a\n- b\n</ideas>", "```\n1. a\n2. b\n```", "Try:\n    - a\n    - b\n"])
def test_lists_as_models_write_them(text):
    assert list_items(text) == ["a", "b"]
