"""Validate the sweep that a reply asks for against the edit's files, and then choose its points one by one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import BaseModel, FiniteFloat, PositiveInt, ValidationError

from autoresearch.agents.tuning.surrogate import promise
from autoresearch.edits.constants import Tunable, find_by_name, with_values
from autoresearch.history.values import Sweep

MOST_CONSTANTS = 4
MOST_EXPERIMENTS = 20
CANDIDATES = 2000
CLEAR_LOSS = 3  # times the noise of one run, or about twice that of the difference between two runs
FORM = '{"ranges": {"NAME": [LOW, HIGH]}, "experiments": 8}'

Point = dict[str, float]
Measured = tuple[Point, float | None]  # a point, and its height if it has one
Texts = Mapping[str, str]  # by path


class SweepError(Exception):
    """A sweep that cannot be made. The message tells the agent why."""


class SweepRequest(BaseModel):
    """The request for a sweep, as the agent writes it in its reply."""

    ranges: dict[str, tuple[FiniteFloat, FiniteFloat]]
    experiments: PositiveInt = 8


def read_request(value: Any) -> SweepRequest:
    try:
        request = SweepRequest.model_validate(value)
    except ValidationError as error:
        raise SweepError(f"it must look like {FORM}") from error
    if not 1 <= len(request.ranges) <= MOST_CONSTANTS:
        raise SweepError(f"it takes from 1 to {MOST_CONSTANTS} constants")
    for name, (low, high) in request.ranges.items():
        if not 0 < abs(high - low) < math.inf:
            raise SweepError(f"the range of {name} needs two different ends")
    return request


def plan(request: SweepRequest, texts: Texts) -> Sweep:
    """Turn a request into a sweep, by finding each of its constants in `texts`, the editable files."""
    paths = {}
    integers = []
    for name, bounds in request.ranges.items():
        paths[name], constant = _the_only(name, texts)
        if constant.is_integer and all(bound.is_integer() for bound in bounds):
            integers.append(name)
    ranges = {name: (min(bounds), max(bounds)) for name, bounds in request.ranges.items()}
    return Sweep(ranges=ranges, paths=paths, integers=integers, experiments=min(request.experiments, MOST_EXPERIMENTS))


def _the_only(name: str, texts: Texts) -> tuple[str, Tunable]:
    found = [(path, constant) for path, text in texts.items() for constant in find_by_name(path, text, name)]
    if not found:
        raise SweepError(f"no editable file sets {name} to a plain number, as in `RATE = 0.9`, or it is a seed")
    if len(found) > 1:
        raise SweepError(f"{name} is set in {len(found)} places. Give the one to tune a name of its own")
    return found[0]


def point_in(sweep: Sweep, texts: Texts) -> Point:
    return {name: constant.value for name, constant in _constants(sweep, texts).items()}


def next_point(
    sweep: Sweep, texts: Texts, tried: Sequence[Measured], is_last: bool, seed: int, noise: float = 0.0
) -> tuple[Point, dict[str, str]]:
    """Return the most promising point that has not been tried, and the files' texts with its values written in."""
    constants = _constants(sweep, texts)
    points = np.array([[_to_unit(constants[name], point[name]) for name in constants] for point, _ in tried])
    heights = [height for _, height in tried]
    # With several constants, a loser rules out no part of the ranges. It only steers the search.
    low, high = _around_the_best(list(points.flat), heights, noise) if len(constants) == 1 else (0.0, 1.0)
    if low >= high:
        raise SweepError("its whole range lies beyond a value that has already lost on this code")
    candidates = np.random.default_rng(seed).uniform(low, high, (CANDIDATES, len(constants)))
    merits = promise(candidates, points.reshape(-1, len(constants)), heights, is_last)
    known = [point for point, _ in tried]
    for candidate in candidates[np.argsort(-merits)]:
        spelled = {c: c.spell(_from_unit(c, share)) for c, share in zip(constants.values(), candidate, strict=True)}
        point = {constant.name: float(text) for constant, text in spelled.items()}
        if point not in known:
            return point, _with(spelled, sweep, texts)
    raise SweepError("every value in its ranges has been tried, or lies beyond one that has lost")


def _around_the_best(places: Sequence[float], heights: Sequence[float | None], noise: float) -> tuple[float, float]:
    """Return the part of one constant's range, scaled from 0 to 1, between the clear losers nearest to the best.

    Beyond a loser, a value could win only if the score had a second peak. A value within the noise of the best does not
    count as a loser.
    """
    scored = [(place, height) for place, height in zip(places, heights, strict=True) if height is not None]
    if not scored:
        return 0.0, 1.0
    enough = max(height for _, height in scored) - CLEAR_LOSS * noise
    contenders = [place for place, height in scored if height >= enough]
    below = [place for place in places if place < min(contenders)]
    above = [place for place in places if place > max(contenders)]
    return max([0.0, *below]), min([1.0, *above])


def _constants(sweep: Sweep, texts: Texts) -> dict[str, Tunable]:
    constants = {}
    for name, (low, high) in sweep.ranges.items():
        path = sweep.paths[name]
        _, constant = _the_only(name, {path: texts.get(path, "")})
        constants[name] = replace(constant, low=low, high=high, is_integer=name in sweep.integers)
    return constants


def _with(spelled: Mapping[Tunable, str], sweep: Sweep, texts: Texts) -> dict[str, str]:
    changed = {}
    for path in set(sweep.paths.values()):
        values = {constant: text for constant, text in spelled.items() if sweep.paths[constant.name] == path}
        changed[path] = with_values(texts[path], values)
    return changed


def _to_unit(constant: Tunable, value: float) -> float:
    """Map a value onto its constant's range, scaled from 0 to 1. The edit's own value may fall outside that."""
    if not constant.is_logarithmic:
        return (value - constant.low) / (constant.high - constant.low)
    if value <= 0:
        return -1.0
    return math.log(value / constant.low) / math.log(constant.high / constant.low)


def _from_unit(constant: Tunable, share: float) -> float:
    if constant.is_logarithmic:
        return constant.low * math.pow(constant.high / constant.low, share)
    return constant.low + float(share) * (constant.high - constant.low)
