"""A cap in dollars works with a model's published prices."""

import pytest

from autoresearch.agents.agent import Options, PublishedPrices, priced
from autoresearch.agents.backends.choose import BACK_ENDS
from autoresearch.history.values import Usage


def agent(name, **options):
    return BACK_ENDS[name](Options(name=name, **options))


def test_a_known_model_has_its_hosts_prices(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    for name in ("api", "codex"):
        assert agent(name, model="gpt-4o").options.prices == PublishedPrices(input=2.5, cached=1.25, output=10)
    assert agent("gemini", model="gemini-2.5-pro").knows_cost


def test_a_cost_that_the_host_reports_comes_before_published_prices():
    options = agent("codex", model="gpt-4o").options
    assert priced(Usage(output_tokens=10**6), options).cost == 10
    assert priced(Usage(output_tokens=10**6, cost=3), options).cost == 3


def test_your_own_prices_come_first():
    assert agent("codex", model="gpt-4o", prices={"input": 1, "output": 2}).options.prices.output == 2


@pytest.mark.parametrize(
    "options",
    [
        {"model": "gpt-4o", "base_url": "http://localhost:8000/v1"},
        {"model": "mine", "base_url": "https://api.openai.com/v1"},
    ],
)
def test_no_price_is_guessed(options):
    assert not agent("api", **options).knows_cost
