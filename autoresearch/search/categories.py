"""Assign categories to an edit, such as `optimiser` or `schedule`, from the words in its diff or its description."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from autoresearch.history.values import Edit

OTHER = "other"
# A phrase counts for the first category that has it, so that `embedding lr` is a rate and not a layer.
PHRASES = {
    "schedule": r"warm ?(up|down)s?|cool ?down|schedul(es?|ers?|ing)|anneal(ed|ing)?|cosine"
    r"|final lr|lr (decay|share|frac|floor)|decay share",
    "regularisation": r"weight decay|wd|dropout|regulari[sz](e|er|ation)|label smoothing|z loss|augment(ations?)?",
    "initialisation": r"init|initiali[sz](e|ed|er|ation)|xavier|kaiming",
    "optimiser": r"lrs?|learning rates?|muon|adamw?|sgd|momentum|betas?\d?|optimi[sz]ers?|clip(ped|ping)?"
    r"|orthogonalise|ns steps",
    "batch": r"batch(es|ed|ing|size)?|accum(ulate|ulation)?",
    "size": r"depth|width|wider|deeper|aspect|n layers?|\d+ layers|mlp ratio|hidden (size|dim)|model dim|n embd",
    "attention": r"attention|attn|windows?|rope|rotary|head (dim|size)|heads|[gm]qa|qk|kv|full every|sss+l+",
    "architecture": r"architecture|mlp|relu\d?|gelu|silu|swiglu|activation"
    r"|(rms|layer|batch|group|qk|pre|post)?norm|residual|skip|embed(dings?)?|gat(e|ing)"
    r"|softcap|logit cap|(bi|tri)grams?|conv([123]d|s|olutions?|olutional)?|experts?|layers?",
    "speed": r"compiled?|fused?|kernels?|cach(e|ed|ing)|fp8|bf16|fp16|vectori[sz](e|ed|ation)|simd|parallel(i[sz]e)?"
    r"|alloc(s|ate|ations?)?|inline",
}
CATEGORIES = list(PHRASES)
OF_ANY_CODE = ("speed",)  # outside a neural network, the other categories' words mean something else
FRAMEWORKS = re.compile(r"\b(?:torch|jax|tensorflow|keras|flax|mlx|tinygrad|bpb|perplexity|nanogpt)\b")
OF_TRAINING = re.compile(
    r"\b(lr|learning rate|weight decay|dropout|epoch|adamw?|muon|sgd|momentum|softmax|relu|gelu|logit|n layer|n embd"
    r"|attention|embedding|mlp|val loss)s?\b"
)
PATTERNS = {name: re.compile(rf"\b(?:{name}|{phrases})\b") for name, phrases in PHRASES.items()}


def spelled_our_way(name: str) -> str:
    word = name.strip().lower()
    british = word.replace("iz", "is")
    return british if british in PHRASES else word


def _words(text: str) -> str:
    split_at_capitals = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", text)
    return re.sub(r"[^a-z0-9]+", " ", split_at_capitals.lower()).strip()


@functools.lru_cache(4)
def speaks_of_a_network(texts: tuple[str, ...]) -> bool:
    """Return whether names in code, or descriptions in a log, are about a neural network.

    They are if they name a framework, or have at least two different words about training.
    """
    words = _words(" | ".join(texts))
    return bool(FRAMEWORKS.search(words)) or len(set(OF_TRAINING.findall(words))) > 1


@dataclass(frozen=True)
class Categories:
    """A classifier that names the category of a text, a constant or an edit."""

    own: Mapping[str, list[str] | None] = field(default_factory=dict)  # the user's categories, which are tried first
    is_a_network: bool = True

    def of_text(self, text: str) -> str | None:
        words = _words(text)
        for name, marks in self.own.items():
            if name and any(f" {_words(mark)} " in f" {words} " for mark in [name, *(marks or [])]):
                return name
        names = CATEGORIES if self.is_a_network else OF_ANY_CODE
        return next((name for name in names if PATTERNS[name].search(words)), None)

    def of_constant(self, name: str) -> str:
        return self.of_text(name) or name.lower()

    def among(self, names: Iterable[str]) -> list[str]:
        """Return the categories that these names belong to, the most frequent first."""
        return [name for name, _ in Counter(filter(None, map(self.of_text, names))).most_common()]

    def of_edit(self, edit: Edit, label: str, description: str) -> list[str]:
        """Return an edit's categories, the main one first.

        The agent's own label counts only if the diff confirms it, or if the diff suggests no category.
        """
        claimed = label
        if label not in PHRASES:
            claimed = self.of_text(label) or label
        found = [self.of_constant(name) for name in edit.settings]
        if edit.has_code or not found:
            shown = self.among(edit.names) or [claimed or self.of_text(description) or OTHER]
            named = claimed or self.of_text(description.partition(",")[0])  # what comes later is a detail
            found.insert(0, named if named and named in shown else shown[0])
        return sorted(dict.fromkeys(found), key=lambda name: name != claimed)
