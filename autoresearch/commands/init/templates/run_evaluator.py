"""Run an evaluator that was written for OpenEvolve or ShinkaEvolve, and print its result for autoresearch.

`autoresearch init` copies this file into the task. It needs only the standard library of Python 3.9 or newer.
"""

from __future__ import annotations

import argparse
import importlib
import json
import math
import os
import subprocess
import sys
import tempfile
import traceback
import types
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mean
from typing import Any

SCORE = "combined_score"
LONGEST_FEEDBACK = 900


class ProgramError(Exception):
    """The evaluator says that the program did not work."""


@dataclass
class EvaluationResult:
    """Stands in for OpenEvolve's class of this name, so that OpenEvolve need not be installed."""

    metrics: dict[str, Any]
    artifacts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_dict(cls, metrics: dict[str, Any]) -> EvaluationResult:
        return cls(metrics)

    def to_dict(self) -> dict[str, Any]:
        return self.metrics


def numbers_in(metrics: dict[str, Any]) -> dict[str, float]:
    return {
        name: value for name, value in metrics.items() if isinstance(value, (int, float)) and type(value) is not bool
    }


def fitness(metrics: dict[str, Any], features: list[str]) -> float:
    """OpenEvolve's rule: the combined score, or else the mean of the numbers that are not features."""
    if SCORE in metrics:
        return float(metrics[SCORE])
    numbers = {name: value for name, value in numbers_in(metrics).items() if not math.isnan(value)}
    counted = [value for name, value in numbers.items() if name not in features] or list(numbers.values())
    return mean(counted) if counted else math.nan


def run_stage(stage: Any, program: Path, arguments: dict[str, Any]) -> EvaluationResult:
    result = stage(str(program), **arguments)
    if isinstance(result, dict):
        result = EvaluationResult(result)
    if not isinstance(result, EvaluationResult):
        raise ProgramError(f"{stage.__name__} returned {result!r}, not a dict or an EvaluationResult")
    # These evaluators catch what the program raises, and score it 0. As a crash, it gets a turn for its repair.
    error = result.metrics.get("error") or result.artifacts.get("error")
    if isinstance(error, str) and not fitness(result.metrics, []) > 0:
        for name, value in result.artifacts.items():
            print(f"{name}: {as_text(value)}", file=sys.stderr)
        raise ProgramError(error)
    return result


def run_openevolve(
    evaluator: Path, program: Path, thresholds: list[float] | None, arguments: dict[str, Any]
) -> EvaluationResult:
    stand_in = types.ModuleType("openevolve.evaluation_result")
    vars(stand_in)["EvaluationResult"] = EvaluationResult
    sys.modules[stand_in.__name__] = stand_in
    module = importlib.import_module(evaluator.stem)
    if thresholds is None or not hasattr(module, "evaluate_stage1"):
        return run_stage(module.evaluate, program, arguments)
    result = run_stage(module.evaluate_stage1, program, {})
    for number, threshold in enumerate(thresholds[:2], start=2):
        stage = getattr(module, f"evaluate_stage{number}", None)
        if not stage:
            break
        if not fitness(result.metrics, ["error"]) >= threshold:
            result.artifacts["cascade"] = f"stage {number} was not run, since it needs a score of {threshold:g}"
            break
        later = run_stage(stage, program, {})
        result = EvaluationResult(result.metrics | later.metrics, result.artifacts | later.artifacts)
        result.metrics.pop("error", None)  # as OpenEvolve does, so that it is in no mean
    return result


def run_shinka(evaluator: Path, program: Path) -> EvaluationResult:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, str(evaluator), "--program_path", str(program), "--results_dir", folder]
        # Its standard output tends to list the private metrics, which the agent is not to see.
        done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        files = [Path(folder, "correct.json"), Path(folder, "metrics.json")]
        if not all(file.is_file() for file in files):
            raise ProgramError(f"{evaluator} did not write correct.json and metrics.json\n{as_text(done.stderr)}")
        verdict, metrics = (json.loads(file.read_bytes()) for file in files)
    if not verdict.get("correct"):
        raise ProgramError(verdict.get("error") or "the evaluator found the program incorrect")
    public = metrics.get("public") or {}
    return EvaluationResult(public | {SCORE: metrics.get(SCORE, math.nan)}, {"notes": metrics.get("text_feedback")})


def as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return f"{len(value)} bytes" if b"\0" in value else value.decode(errors="replace")
    return str(value)


def show(result: EvaluationResult, features: list[str]) -> None:
    numbers = numbers_in(result.metrics)
    others = {name: value for name, value in result.metrics.items() if name not in numbers and name != SCORE}
    print()  # the evaluator may have left a line open
    for name, value in (others | result.artifacts).items():
        text = " ".join(as_text(value).split())
        if len(text) > LONGEST_FEEDBACK:  # a log says most at its two ends
            text = f"{text[: LONGEST_FEEDBACK // 2]} ... {text[-LONGEST_FEEDBACK // 2 :]}"
        if text and value is not None:
            print(f"feedback: {name}: {text}")
    for name, value in (numbers | {SCORE: fitness(result.metrics, features)}).items():
        print(f"{name}: {value}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("evaluator", type=Path)
    parser.add_argument("program", type=Path)
    parser.add_argument("--shinka", action="store_true", help="the evaluator is ShinkaEvolve's kind")
    parser.add_argument("--cascade", nargs="*", type=float, help="run the stages; the scores that 2 and 3 need")
    parser.add_argument("--features", nargs="*", default=[], help="metrics that do not count in a mean")
    parser.add_argument("--arguments", type=json.loads, default={}, help="more for `evaluate`, as a JSON object")
    options = parser.parse_args()
    try:
        if options.shinka:
            result = run_shinka(options.evaluator, options.program.resolve())
        else:
            result = run_openevolve(options.evaluator, options.program.resolve(), options.cascade, options.arguments)
        show(result, options.features)
    except ProgramError as error:
        print(f"\nError: {error}", file=sys.stderr)
        return 1
    except BaseException:  # also the program's own sys.exit(0), after which there is no score
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    status = main()
    sys.stdout.flush()
    sys.stderr.flush()
    # At once: an evaluator that gave up on a slow call leaves its thread running, and nothing may follow the score.
    os._exit(status)
