"""benchmarks/choice.py asks about logged experiments without giving away what came of them."""

import json
import re
import subprocess
import sys

from spaces import PROJECT

SUBJECTS = ["depth", "width", "window", "batch", "softcap", "warmup", "momentum", "dropout", "clipping", "gate"]


def choice(*arguments):
    command = [sys.executable, PROJECT / "benchmarks/choice.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_questions_leak_nothing_and_the_key_follows_the_log(tmp_path):
    rows = [f"c{n}\t{1 + n / 100}\tdiscard\t{SUBJECTS[n % 10]} to {n} (much worse)" for n in range(1, 31)]
    log = tmp_path / "night.tsv"
    log.write_text("\n".join(["commit\tval_bpb\tstatus\tdescription", "c0\t1.0\tkeep\tbaseline", *rows]))
    key = tmp_path / "key.json"
    assert "9 pairs" in choice("build", log, "--questions", tmp_path, "--key", key).stdout

    answers = {}
    for part in tmp_path.glob("with-*.txt"):
        text = part.read_text()
        assert "much worse" not in text
        asked = re.findall(r"Question (\d+)\n.*\nA: \w+ to (\d+)\nB: \w+ to (\d+)\n", text)
        first = min(int(run) for _, *runs in asked for run in runs)
        shown = [int(run) for run in re.findall(r"this session, night-(\d+)", text)]
        assert all(run < first for run in shown)
        assert shown or first <= 10
        answers |= {number: "A" if int(a) < int(b) else "B" for number, a, b in asked}
    assert answers == {number: truth["better"] for number, truth in json.loads(key.read_text()).items()}

    lines = [f"{number} {letter}" for number, letter in answers.items()]
    (tmp_path / "answers").write_text("\n".join(lines))
    assert "9 of 9, 100.0% (95%: 70.1% to 100.0%)" in choice("score", tmp_path / "answers", "--key", key).stdout
    (tmp_path / "answers").write_text("\n".join(lines[2:]))
    assert "2 questions have no answer" in choice("score", tmp_path / "answers", "--key", key).stderr
