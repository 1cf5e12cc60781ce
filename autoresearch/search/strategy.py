"""The five families under `strategy` in program.md."""

import re
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from autoresearch.history.values import Threshold
from autoresearch.search.categories import CATEGORIES, spelled_our_way
from autoresearch.search.setting import Count, Gain, Names, Setting, Share, Switch, nearest, switch

RECOMMENDED = ["hypotheses", "diversity", "simplicity", "curriculum"]
NANOGPT_METRIC, NANOGPT_NOISE = "val_bpb", 0.0003


def default_gain(bpb: float, metric: str) -> Threshold:
    """The defaults are stated for nanoGPT on an H100. For another metric they are as many times its noise."""
    return Threshold(amount=bpb) if metric == NANOGPT_METRIC else Threshold(amount=bpb / NANOGPT_NOISE, in_noise=True)


class Scope(Setting):
    categories: Names = None
    constants: Names = None
    regions: Names = None
    memory_gb: PositiveFloat | None = None
    params_m: PositiveFloat | None = None

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        value = {"categories": value} if isinstance(value, str | list) else value or {"constants": True}
        if isinstance(value, dict) and isinstance(names := value.get("categories"), str | list):
            listed = names.split(",") if isinstance(names, str) else names
            value = value | {"categories": [spelled_our_way(str(name)) for name in listed]}
        return value

    @property
    def ceilings(self) -> dict[str, float]:
        return {name: most for name, most in (("memory_gb", self.memory_gb), ("num_params_M", self.params_m)) if most}


class Diversity(Setting):
    streak: Count = 8
    categories: Count = 5
    span: Count = 100


class Simplicity(Setting):
    large_gain: Gain | None = None
    lines: PositiveFloat = 30


class Curriculum(Setting):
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
    """YAML makes a mapping of a line with a colon in it."""
    value = switch(value)
    items = [value] if isinstance(value, str) else [] if value == {} else value
    if not isinstance(items, list):
        return items
    return ["; ".join(f"{k}: {v}" for k, v in item.items()) if isinstance(item, dict) else item for item in items]


class Strategy(Setting):
    scope: Annotated[Scope | None, Switch] = None
    hypotheses: Annotated[list[str] | None, BeforeValidator(_hypotheses)] = None
    diversity: Annotated[Diversity | None, Switch] = None
    simplicity: Annotated[Simplicity | None, Switch] = None
    curriculum: Annotated[Curriculum | None, Switch] = None
    categories: dict[str, Names] = Field(default_factory=dict)  # the user's own, with the words that mark each

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, value: Any) -> Any:
        items = re.split(r"[\s,+]+", value.strip().lower()) if isinstance(value, str) else value
        if not isinstance(items, list):
            return value
        families: dict[str, Any] = {}
        for item in items:
            words = RECOMMENDED if item == "recommended" else [] if item == "none" else [str(item).lower()]
            families |= item if isinstance(item, dict) else {word: families.get(word, True) for word in words}
        return families

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        known, allowed = [*self.categories, *CATEGORIES], self.scope.categories if self.scope else None
        for name in allowed or []:
            if name not in known:
                raise ValueError(f"`scope` names the category {name!r}, which is not defined. {nearest(name, known)}")
        if allowed and self.diversity and len(set(allowed)) < max(2, self.diversity.categories):
            raise ValueError(
                f"`diversity` needs {max(2, self.diversity.categories)} categories, and `scope` allows "
                f"{len(set(allowed))}. Allow more, lower `diversity.categories`, or drop one of the two."
            )
        return self

    def over(self, base: "Strategy") -> "Strategy":
        return base.model_copy(update={name: getattr(self, name) for name in self.model_fields_set})

    def with_hypotheses_of(self, prose: str) -> "Strategy":
        """The list under a heading `Hypotheses` counts too."""
        section = re.search(r"(?ims)^#+ *hypotheses\b.*?$(.*?)(?=^#|\Z)", prose)
        if self.hypotheses is None or not section:
            return self
        items = re.findall(r"(?m)^ {0,3}(?:[-*+]|\d+[.)]) +(.+(?:\n(?! {0,3}(?:[-*+]|\d+[.)]) ).+)*)", section[1])
        return self.model_copy(update={"hypotheses": self.hypotheses + [" ".join(item.split()) for item in items]})
