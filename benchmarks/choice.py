"""How often a model picks the better of two logged experiments, with and without the most similar past outcomes.

`build` writes the questions from logs of nights that the record does not hold. Give each file to a model that has
seen nothing else, and pass its answers to `score`.
"""

import argparse
import json
import math
import random
import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import NormalDist

from autoresearch.errors import SetupError
from autoresearch.history import wording
from autoresearch.history.values import RECORD
from autoresearch.program.known_outcomes import read_record
from autoresearch.report.foreign.columns import read_log
from autoresearch.report.log import Entry, entries_of
from autoresearch.search.similar import Outcome, most_similar
from autoresearch.text import decode
from autoresearch.tools.precedents import look_up

METRIC = "val_bpb"
STRETCH = 10  # experiments in a row, among which pairs are made
MOST_PAIRS = 3  # from one stretch
RESAMPLES = 10_000

# Logs give reasons, which cite earlier results, and verdicts, which were added after the run.
REMARK = re.compile(r"\s*\((?![\d\s.,*^/=e-]+\))[^()]*\)")
REASON = re.compile(
    r"\s[\u2014\u2013-]\s|[;:]\s|\.\s|,?\s(?:for|since|because|as|while|with|given|after|now|based|which|where|in order"
    r"|to (?!(?:zero|half|the|max|min|int)\b)(?=[a-z-]{3,}\b))\b|,\s[a-z]+ing\b"
)
TELLING = re.compile(
    r"better|wors[et]|best|optim(?:al|um)|regress|improv|hurt|risk|crash|fail|revert|restor|previous|\bexp\d|bpb", re.I
)
ANSWER = re.compile(r"^\W*(?:question\s*)?(\d+)\W+([AB])\b", re.I | re.M)

INSTRUCTIONS = """\
An agent tunes the training script of a small GPT (Muon and AdamW, value embeddings, sliding windows). Each run trains \
for five minutes on one device, and is scored by val_bpb, where lower is better. A change is kept if it beats the best \
so far.

Each question gives two changes that were tried at about the same point of one night. Which had the better effect on \
val_bpb: the larger gain, or else the smaller loss? The order is random. Judge each question by its own text alone.
{advice}
Answer every question, one on each line, with its number and a letter and nothing else, as in `1000 A`.
"""
ADVICE = """
Under each question are the most similar experiments on record, and what came of them. This session's results weigh \
most, since others come from other code or hardware. That nothing like an idea is on record does not count against it.
"""


@dataclass(frozen=True)
class Pair:
    """Two experiments, and what was known before their stretch began."""

    night: str
    earlier: Sequence[Entry]
    a: Entry
    b: Entry


@dataclass(frozen=True)
class Truth:
    """The key to one question."""

    night: str
    better: str
    has_a_gain: bool  # the better one gained more than the noise, so the choice would have mattered


def scrub(description: str) -> str:
    """Only the change. Empty if what is left may still tell of an outcome."""
    change = REASON.split(REMARK.sub("", description))[0].strip(" .,")
    return "" if TELLING.search(change) else change


def stretches(path: Path, noise: float, chance: random.Random) -> list[list[Pair]]:
    entries = entries_of(read_log(path, METRIC, "minimize"))
    for entry in entries:
        entry.description = scrub(entry.description)
    found = []
    for start in range(1, len(entries), STRETCH):
        candidates = _candidates(entries[start : start + STRETCH])
        chance.shuffle(candidates)
        pairs: list[Pair] = []
        while candidates and len(pairs) < MOST_PAIRS:
            first = candidates.pop()
            if second := next((other for other in candidates if _differ(first, other, noise)), None):
                candidates.remove(second)
                pairs.append(Pair(path.stem, entries[:start], *chance.sample([first, second], 2)))
        if pairs:
            found.append(pairs)
    return found


def _candidates(stretch: Sequence[Entry]) -> list[Entry]:
    """One that follows up a keep of the same stretch is left out: "from 0.05 to 0.06" tells that 0.05 was kept."""
    kept: list[Outcome] = []
    found: dict[str, Entry] = {}
    for entry in stretch:
        is_measured = entry.gain is not None and entry.status in ("keep", "discard")
        if is_measured and entry.description and not most_similar(entry.description, kept, 1):
            found.setdefault(entry.description, entry)
        if entry.status == "keep":
            kept.append(Outcome(entry.description, ""))
    return list(found.values())


def _differ(first: Entry, second: Entry, noise: float) -> bool:
    return abs((first.gain or 0) - (second.gain or 0)) > noise


def _outcome(entry: Entry, night: str) -> Outcome:
    """In the words of `outcomes_of`, which needs a journal."""
    result = {"keep": "kept", "discard": "discarded"}.get(entry.status or "", "crashed")
    if entry.gain is not None and result != "crashed":
        result += f", {METRIC} {wording.change(entry.gain) if entry.gain else 'unchanged'}"
    return Outcome(entry.description, result, f"this session, {night}-{entry.position}")


def question(number: int, pair: Pair, record: Sequence[Outcome] | None) -> str:
    text = (
        f"## Question {number}\nNight: {pair.night}, after {len(pair.earlier)} runs, with a best of "
        f"{pair.earlier[-1].best:.3f}\nA: {pair.a.description}\nB: {pair.b.description}\n"
    )
    if record is None:
        return text
    tried = [entry for entry in pair.earlier if entry.description and entry.status and not entry.is_baseline]
    outcomes = [*record, *(_outcome(entry, pair.night) for entry in tried)]
    ideas = f"{pair.a.description}\n{pair.b.description}"
    return f"{text}\n{look_up(ideas, outcomes)}\n"


def build(options: argparse.Namespace) -> None:
    if len({path.stem for path in options.logs}) < len(options.logs):
        sys.exit("Give each log a name of its own: it names the night in the questions.")
    chance = random.Random(options.seed)
    record = read_record(options.record)
    # A file gets one stretch of each night at most, since a later one's look-ups would give away an earlier one.
    parts: list[list[Pair]] = [[] for _ in range(options.parts)]
    for path in sorted(options.logs):
        found = stretches(path, options.noise, chance)
        chance.shuffle(found)
        for part, pairs in zip(sorted(parts, key=len), found, strict=False):
            part.extend(pairs)
    key: dict[int, Truth] = {}
    options.questions.mkdir(parents=True, exist_ok=True)
    for index, part in enumerate(filter(None, parts), 1):
        chance.shuffle(part)
        numbered = dict(enumerate(part, len(key) + 1))
        for name, known in (("without", None), ("with", record)):
            questions = [question(number, pair, known) for number, pair in numbered.items()]
            text = "\n".join([INSTRUCTIONS.format(advice="" if known is None else ADVICE), *questions])
            (options.questions / f"{name}-{index}.txt").write_text(text, encoding="utf-8")
        for number, pair in numbered.items():
            a, b = pair.a.gain or 0, pair.b.gain or 0
            key[number] = Truth(pair.night, "A" if a > b else "B", max(a, b) > options.noise)
    options.key.parent.mkdir(parents=True, exist_ok=True)
    options.key.write_text(json.dumps({number: asdict(truth) for number, truth in key.items()}, indent=1))
    print(f"{len(key)} pairs from {len({truth.night for truth in key.values()})} nights, in {options.questions}")


def read_answers(paths: Sequence[Path], key: dict[int, Truth]) -> dict[int, str]:
    answers: dict[int, str] = {}
    for path in paths:
        for number, letter in ANSWER.findall(decode(path.read_bytes())):
            if int(number) not in key:
                sys.exit(f"{path} answers question {number}, which the key does not have.")
            if answers.setdefault(int(number), letter.upper()) != letter.upper():
                sys.exit(f"Question {number} has two answers. Score one model and one kind of file at a time.")
    if missing := sorted(key.keys() - answers.keys()):
        sys.exit(f"{len(missing)} questions have no answer, such as {missing[0]}. Give the answers to all parts.")
    return answers


def wilson(right: int, count: int) -> tuple[float, float]:
    z = NormalDist().inv_cdf(0.975)
    middle = right + z * z / 2
    half = z * math.sqrt(right * (count - right) / count + z * z / 4)
    return (middle - half) / (count + z * z), (middle + half) / (count + z * z)


def over_nights(marks: dict[int, int], key: dict[int, Truth]) -> tuple[float, float]:
    """A 95% interval of the mean, from resampling whole nights, since one night's pairs are not independent."""
    nights = defaultdict(list)
    for number, mark in marks.items():
        nights[key[number].night].append(mark)
    chance = random.Random(0)
    samples = (chance.choices(list(nights.values()), k=len(nights)) for _ in range(RESAMPLES))
    means = sorted(sum(map(sum, sample)) / sum(map(len, sample)) for sample in samples)
    return means[RESAMPLES // 40], means[-RESAMPLES // 40]


def score(options: argparse.Namespace) -> None:
    key = {int(number): Truth(**truth) for number, truth in json.loads(options.key.read_text()).items()}

    def marks_of(paths: Sequence[Path]) -> dict[int, int]:
        answers = read_answers(paths, key)
        return {number: int(answers[number] == truth.better) for number, truth in key.items()}

    marks = marks_of(options.answers)
    with_a_gain = {number: mark for number, mark in marks.items() if key[number].has_a_gain}
    for name, some in (("All pairs", marks), ("Pairs with a real gain", with_a_gain)):
        if some:
            right = sum(some.values())
            lows, highs = zip(wilson(right, len(some)), over_nights(some, key), strict=True)  # the wider one counts
            print(f"{name}: {right} of {len(some)}, {right / len(some):.1%} (95%: {min(lows):.1%} to {max(highs):.1%})")
    if options.against:
        others = marks_of(options.against)
        lead = {number: mark - others[number] for number, mark in marks.items()}
        low, high = over_nights(lead, key)
        print(f"Lead over the other answers: {sum(lead.values()) / len(lead):+.1%} (95%: {low:+.1%} to {high:+.1%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    steps = parser.add_subparsers(required=True)
    building = steps.add_parser("build", help="write the questions and their key")
    building.set_defaults(step=build)
    building.add_argument("logs", nargs="+", type=Path, help="one for each night; name it after its card and data")
    building.add_argument("--questions", type=Path, required=True, help="a folder")
    building.add_argument("--key", type=Path, required=True, help="a file, out of the answering model's reach")
    building.add_argument("--record", type=Path, default=Path(__file__).resolve().parents[1] / "ideas" / RECORD)
    building.add_argument("--parts", type=int, default=5, help="files of each kind; more of them hold more pairs")
    building.add_argument("--noise", type=float, default=0.002, help="a pair's effects differ by more than this")
    building.add_argument("--seed", type=int, default=0)
    scoring = steps.add_parser("score", help="tell how many answers are right")
    scoring.set_defaults(step=score)
    scoring.add_argument("answers", nargs="+", type=Path, help="to all parts of one kind")
    scoring.add_argument("--key", type=Path, required=True)
    scoring.add_argument("--against", nargs="+", type=Path, help="the answers to the other kind")
    options = parser.parse_args()
    try:
        options.step(options)
    except (SetupError, OSError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
