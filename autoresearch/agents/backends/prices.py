"""Look up a model's published prices in genai-prices, so that a cost cap works without the user typing them."""

from decimal import Decimal

from autoresearch.agents.agent import Options, PublishedPrices

SAMPLE = 1000  # tokens to price; few enough to get the rate for short prompts, where a model has several rates


def with_published_prices(options: Options, provider: str | None = None, url: str | None = None) -> Options:
    """Return the options with the model's published prices filled in, unless the user gave prices.

    A model is looked up only for the host that serves it, since hosts charge differently.
    """
    model = options.model
    if options.prices or not model:
        return options
    from genai_prices import Usage, calc_price

    def cost(usage: Usage) -> Decimal:
        if url:
            return calc_price(usage, model, provider_api_url=url).total_price
        return calc_price(usage, model, provider_id=provider).total_price

    def per_million(usage: Usage) -> float:
        return float((cost(usage) - cost(Usage())) * 10**6 / SAMPLE)  # without any fee for each request

    try:
        prices = PublishedPrices(
            input=per_million(Usage(input_tokens=SAMPLE)),
            cached=per_million(Usage(input_tokens=SAMPLE, cache_read_tokens=SAMPLE)),
            output=per_million(Usage(output_tokens=SAMPLE)),
        )
    except LookupError:
        return options
    return options.model_copy(update={"prices": prices}) if prices.output else options
