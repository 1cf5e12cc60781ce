"""Score prompt.txt on labelled cases, at any OpenAI-compatible endpoint. Usage: grade.py setup|check|run|holdout"""

import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

MODEL = os.environ.get("PROMPT_MODEL", "")
ENDPOINT = os.environ.get("OPENAI_BASE_URL", "")
LONGEST_PROMPT, LONGEST_QUOTE = 1500, 4


def read_cases(name: str) -> list[tuple[str, str]]:
    rows = [line.partition("\t") for line in Path(name).read_text("utf-8-sig").splitlines()[1:] if line.strip()]
    if not rows or not all(message.strip() for _, _, message in rows):
        sys.exit(f"Error: under its header, each line of {name} must be a team, a tab and a message")
    return [(team.strip().lower(), message.strip()) for team, _, message in rows]


def phrases(text: str) -> set[str]:
    words = re.findall(r"\w+", text.lower())
    return {" ".join(words[start : start + LONGEST_QUOTE + 1]) for start in range(len(words) - LONGEST_QUOTE)}


def check(prompt: str) -> None:
    """A prompt that lists the answers would score well here, and nowhere else."""
    if not 0 < len(prompt.strip()) <= LONGEST_PROMPT:
        sys.exit(f"Error: the prompt must have 1 to {LONGEST_PROMPT} characters")
    for _, message in read_cases("cases.tsv"):
        if quoted := phrases(prompt) & phrases(message):
            sys.exit(f"Error: the prompt quotes a case: {min(quoted)}")


def replies(prompt: str, messages: list[str]) -> list[str]:
    if not MODEL or not ENDPOINT:
        sys.exit(
            "Error: name the model to prompt, and set OPENAI_API_KEY if its endpoint needs one. For example:\n"
            "  export OPENAI_BASE_URL=http://localhost:11434/v1 PROMPT_MODEL=llama3.2"
        )
    import openai

    client = openai.OpenAI(base_url=ENDPOINT, api_key=os.environ.get("OPENAI_API_KEY") or "none", max_retries=4)

    def ask(message: str) -> str:
        answer = client.chat.completions.create(
            model=MODEL,
            messages=[{"role": "system", "content": prompt}, {"role": "user", "content": message}],
            seed=int(os.environ.get("AUTORESEARCH_SEED", "1")),
        )
        return (answer.choices[0].message.content or "").rpartition("</think>")[2].strip(" \n.*`\"'").lower()

    try:
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(ask, messages))
    except openai.OpenAIError as error:  # an outage is a crash, never a low score
        sys.exit(f"Error: {MODEL} at {ENDPOINT} gave no answer: {error}")


def grade(prompt: str, cases: list[tuple[str, str]]) -> None:
    teams = [team for team, _ in cases]
    pairs = list(zip(teams, replies(prompt, [message for _, message in cases]), strict=True))
    for name in sorted(set(teams)):
        print(f"accuracy_{name}: {fmean(reply == team for team, reply in pairs if team == name):.2f}")
    print(f"well_formed: {fmean(reply in teams for _, reply in pairs):.2f}")
    print(f"accuracy: {fmean(reply == team for team, reply in pairs):.4f}")


if __name__ == "__main__":
    step, prompt = (sys.argv[1:] or ["run"])[0], Path("prompt.txt").read_text("utf-8-sig")
    if step == "setup":
        replies(prompt, ["Hello."])
        print(f"fingerprint: {MODEL} at {ENDPOINT}")
    elif step == "check":
        check(prompt)
    else:
        grade(prompt, read_cases("holdout.tsv" if step == "holdout" else "cases.tsv"))
