"""What kind of change an edit is, from the words in its diff or its description."""

import re
from collections import Counter

OTHER = "other"
# A phrase counts for the first category that has it, so that `embedding lr` is a rate and not a layer.
PHRASES = {
    "schedule": r"warm ?(up|down)\w*|cool ?down|schedul\w+|anneal\w*|cosine"
    r"|final lr|lr (decay|share|frac|floor)|decay share",
    "regularisation": r"weight decay|wd|dropout|regulari[sz]\w+|label smooth\w*|z loss|augment\w*",
    "initialisation": r"init|initiali[sz]\w+|xavier|kaiming",
    "optimiser": r"lrs?|learning rates?|muon|adamw?|sgd|momentum|betas?\d?|optimi[sz]ers?|clip\w*"
    r"|orthogonalise|ns steps",
    "batch": r"batch\w*|accum\w*",
    "size": r"depth|width|wider|deeper|aspect|n layers?|\d+ layers|mlp ratio|hidden (size|dim)|model dim|n embd",
    "attention": r"attention|attn|windows?|rope|rotary|head (dim|size)|heads|[gm]qa|qk|kv|full every|s+l+",
    "architecture": r"architecture|mlp|relu\d?|gelu|silu|swiglu|activation|\w*norm|residual|skip|embeddings?|gat(e|ing)"
    r"|softcap|logit cap|bigram|conv\w*|experts?|layers?",
    "speed": r"compile\w*|fuse\w*|kernel|cach(e|ing)|fp8|bf16|fp16|vectori[sz]\w+|simd|parallel\w*|alloc\w*|inline",
}
CATEGORIES = list(PHRASES)
PATTERNS = {name: re.compile(rf"\b(?:{phrases})\b") for name, phrases in PHRASES.items()}


def mentioned(text: str) -> Counter[str]:
    """Each line votes for one category."""
    lines = (re.sub(r"[^a-z0-9]+", " ", line.lower()) for line in text.splitlines())
    return Counter(filter(None, (next((n for n, p in PATTERNS.items() if p.search(line)), None) for line in lines)))


def categorise(text: str) -> str:
    return next((name for name, _ in mentioned(text).most_common(1)), OTHER)
