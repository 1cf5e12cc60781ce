"""A verdict's figures, in words."""

from autoresearch.history import wording
from autoresearch.judge.estimator import Estimate


def of_a_gain(estimate: Estimate, noise: float) -> str:
    if not estimate.gain:
        return "no change"
    size = abs(estimate.gain)
    words = f"{'better' if estimate.gain > 0 else 'worse'} by {wording.amount(size)}"
    if noise:
        if estimate.pairs == 1:  # the best's own line may show a mean
            words += " on seed 1"
        words += f", {size / noise:.1f} times the noise"
    if estimate.pairs > 1:
        words += f", over {estimate.pairs} seeds"
    return words


def of_the_baseline(scores: list[float], noise: float, outliers: list[float]) -> str:
    def listed(values: list[float]) -> str:
        texts = [wording.score(value, wording.decimals_for(noise)) for value in values]
        return (" and " if any("," in text for text in texts) else ", ").join(texts)

    reason = wording.count(len(scores), "run")
    if noise:  # a candidate is compared seed by seed, not with the mean
        reason = f"by seed {listed(scores)}; noise {wording.amount(noise)}"
    elif len(scores) > 1:
        reason += ", all with the same score"
    if outliers:
        reason += f"; set aside as an outlier: {listed(outliers)}"
    return reason
