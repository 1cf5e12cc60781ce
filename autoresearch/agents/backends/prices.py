"""The published prices of a model, so that a cap in dollars needs none typed. The table comes with genai-prices."""

from decimal import Decimal

from autoresearch.agents.agent import Options, Prices

SAMPLE = 1000  # tokens; few enough for the price of short prompts, where a model has several


def with_published_prices(options: Options, provider: str | None = None, url: str | None = None) -> Options:
    """The user's own prices come first. A model is looked up only at its own host, since prices differ."""
    model = options.model
    if options.prices or not model:
        return options
    from genai_prices import Usage, calc_price

    def per_million(usage: Usage) -> float:
        found = (
            calc_price(usage, model, provider_api_url=url) if url else calc_price(usage, model, provider_id=provider)
        )
        return float(found.total_price * Decimal(10**6 // SAMPLE))

    try:
        prices = Prices(
            input=per_million(Usage(input_tokens=SAMPLE)),
            cached=per_million(Usage(input_tokens=SAMPLE, cache_read_tokens=SAMPLE)),
            output=per_million(Usage(output_tokens=SAMPLE)),
        )
    except LookupError:
        return options
    return options.model_copy(update={"prices": prices}) if prices.output else options
