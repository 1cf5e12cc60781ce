"""The settings under `strategy` in program.md: scope, hypotheses, diversity, simplicity and curriculum."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from autoresearch.history.values import Threshold
from autoresearch.markdown import list_items, sections
from autoresearch.search.categories import CATEGORIES, OF_ANY_CODE, Categories, speaks_of_a_network, spelled_our_way
from autoresearch.search.setting import Count, Gain, Names, Setting, Share, Switch, nearest, switch

RECOMMENDED = ["hypotheses", "diversity", "simplicity", "curriculum"]
NANOGPT_METRIC = "val_bpb"
NANOGPT_NOISE = 0.0003


def default_gain(bpb: float, metric: str) -> Threshold:
    """Convert a default threshold, which is stated for nanoGPT on an H100, to this metric.

    For another metric, the default is divided by nanoGPT's noise and multiplied by the metric's own.
    """
    if metric == NANOGPT_METRIC:
        return Threshold(amount=bpb)
    return Threshold(amount=bpb / NANOGPT_NOISE, in_noise=True)


class Scope(Setting):
    """What an edit may change, and what its runs may use."""

    categories: Names = None
    constants: Names = None
    regions: Names = None
    memory_gb: PositiveFloat | None = None
    params_m: PositiveFloat | None = None

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        if isinstance(value, str | list):
            value = {"categories": value}
        if not value:
            return {"constants": True}
        if not isinstance(value, dict):
            return value
        names = value.get("categories")
        if isinstance(names, str):
            names = names.split(",")
        if isinstance(names, list):
            return value | {"categories": [spelled_our_way(str(name)) for name in names]}
        return value

    @property
    def ceilings(self) -> dict[str, float]:
        ceilings = {"memory_gb": self.memory_gb, "num_params_M": self.params_m}
        return {name: most for name, most in ceilings.items() if most}


class Diversity(Setting):
    """How long a streak in one category may be, and how many categories a span of experiments must cover."""

    streak: Count = 8
    categories: Count = 5
    span: Count = 100


class Simplicity(Setting):
    """How much an edit has to gain for the lines that it adds."""

    large_gain: Gain | None = None
    lines: PositiveFloat = 30


class Curriculum(Setting):
    """The shares and thresholds of three phases: explore, refine and verify."""

    explore: Share = 0.3
    refine: Share = 0.5
    move_on_under: Share = 0.2
    categories: Count = 3
    thresholds: Annotated[list[Gain], Field(min_length=3, max_length=3)] | None = None

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.explore + self.refine > 1 + 1e-9:
            raise ValueError("`explore` and `refine` are shares of the session, so together they cannot pass 1.")
        return self


def _hypotheses(value: Any) -> Any:
    value = switch(value)
    if value == {}:
        return []
    if isinstance(value, str):
        return [value]
    if isinstance(value, list):
        return [_as_written(item) for item in value]
    return value


def _as_written(item: Any) -> Any:
    """Turn a hypothesis back into text if YAML read it as a mapping, as it does any line with a colon."""
    if isinstance(item, dict):
        return "; ".join(f"{key}: {value}" for key, value in item.items())
    return item


class Strategy(Setting):
    """The families that are turned on, each with its settings."""

    scope: Annotated[Scope | None, Switch] = None
    hypotheses: Annotated[list[str] | None, BeforeValidator(_hypotheses)] = None
    diversity: Annotated[Diversity | None, Switch] = None
    simplicity: Annotated[Simplicity | None, Switch] = None
    curriculum: Annotated[Curriculum | None, Switch] = None
    categories: dict[str, Names] = Field(default_factory=dict)  # the user's own, with the words that mark each

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = re.split(r"[\s,+]+", value.strip().lower())
        if not isinstance(value, list):
            return value
        families: dict[str, Any] = {}
        for item in value:
            if isinstance(item, dict):
                families |= item
            elif item == "recommended":
                for name in RECOMMENDED:
                    families.setdefault(name, True)
            elif item != "none":
                families.setdefault(str(item).lower(), True)
        return families

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if not self.scope or not self.scope.categories:
            return self
        known = [*self.categories, *CATEGORIES]
        allowed = self.scope.categories
        for name in allowed:
            if name not in known:
                raise ValueError(f"`scope` names the category {name!r}, which is not defined. {nearest(name, known)}")
        if self.diversity and len(set(allowed)) < max(2, self.diversity.categories):
            raise ValueError(
                f"`diversity` needs {max(2, self.diversity.categories)} categories, and `scope` allows "
                f"{len(set(allowed))}. Allow more, lower `diversity.categories`, or drop one of the two."
            )
        return self

    def over(self, base: "Strategy") -> "Strategy":
        return base.model_copy(update={name: getattr(self, name) for name in self.model_fields_set})

    def categories_for(self, names: tuple[str, ...]) -> Categories:
        """Return the classifier for code with these identifiers.

        The code counts as a neural network if the identifiers suggest one, or if the scope names a category that only
        networks have.
        """
        in_scope = set((self.scope and self.scope.categories) or []) - {*self.categories, *OF_ANY_CODE}
        return Categories(self.categories, bool(in_scope) or speaks_of_a_network(names))

    def with_hypotheses_of(self, prose: str) -> "Strategy":
        """Add the items listed under a `Hypotheses` heading of the prose, if the hypotheses family is on."""
        if self.hypotheses is None:
            return self
        items = [item for section in sections(prose, r"^hypotheses\b") for item in list_items(section)]
        return self.model_copy(update={"hypotheses": self.hypotheses + items})
