"""program.md as people write and save it."""

from datetime import datetime, time

import pytest
from spaces import PROJECT

from autoresearch.errors import SetupError
from autoresearch.program.program import load

CLEAN = "---\nedit: [train.py]\nrun: python train.py\nmetric: loss\ndirection: minimize\ntimeout: 5m\n---\n# Größe\n"


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **flags):
        (tmp_path / "program.md").write_bytes(text.encode(encoding))
        return load(tmp_path / "program.md", flags)

    return read


def with_lines(*lines):
    return CLEAN.replace("---\n#", "\n".join([*lines, "---\n#"]))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("\n", " \t\n"), "utf-8"),
        (CLEAN.replace(": ", ":\t"), "utf-8"),
        (CLEAN.replace(": ", ":\xa0"), "utf-8"),
        ("\n\n" + CLEAN, "utf-8"),
        (CLEAN.replace("5m", "5 min").replace("minimize", "Minimise").replace("[train.py]", "./train.py"), "utf-8"),
        (CLEAN.replace("5m", "300  # seconds").replace("[train.py]", "\n\t- train.py"), "utf-8"),
        (with_lines("check:"), "utf-8"),
        (CLEAN.replace("5m", "!!str 5m"), "utf-8"),
    ],
)
def test_it_reads_like_a_clean_one(read, text, encoding):
    assert read(text, encoding) == read(CLEAN)
    assert (read(CLEAN).settings.timeout, read(CLEAN).prose) == (300, "# Größe")


def test_bytes_that_are_not_utf_8_spoil_only_themselves(read):
    program = read(CLEAN, "cp1252")
    assert program.settings == read(CLEAN).settings
    assert program.prose == "# Gr\ufffd\ufffde"


def test_values_are_not_guessed_at(read):
    settings = read(
        with_lines("until: 22:30", "min_gain: 1e-3", "env: {A: no, B: 010, C: , D: ''}", "for: 1h30m")
    ).settings
    assert (settings.until, settings.min_gain, settings.duration) == (time(22, 30), 0.001, 5400)
    assert settings.env == {"A": "no", "B": "010", "C": None, "D": ""}
    assert settings.limits(datetime(2030, 1, 1, 23)).until == datetime(2030, 1, 2, 22, 30).timestamp()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("max-experiments: 3", "line 7: unknown key `max-experiments`. Did you mean `max_experiments`?"),
        ("rigor: strikt", "line 7: `rigor`: 'strikt' is not known. Did you mean `strict`?"),
        ("agent: {name: api, modle: x}", "line 7: unknown key `modle`. Did you mean `model`?"),
        ("agent:\n  - claude\n  - codx", "line 9: `agent`: 'codx' is not known. Did you mean `codex`?"),
        ("agent: {name: api, prices: {input: 1}}", "line 7: `agent.prices.output`: this is missing"),
        ("max_experiments: many", "line 7: `max_experiments`: it should be a valid integer"),
        ("metric: other", "line 7: `metric` is already set on line 4"),
        ("link: [../data]", "outside the workspace"),
        ("check: a: b", "line 7: not valid YAML"),
        ("env: {API_KEY: sk-0123456789abcdefgh}", "looks like a secret"),
        ("env: &a [*a]", "nested"),
        (r'check: "\U99999999"', "not valid YAML"),
        (r'env: {A: "\0"}', "line 7: an escape in this value stands for no character"),
        (r'env: {A: "\ud800"}', "line 7: an escape in this value stands for no character"),
        ("check: ! grep -q cheat a.py", "line 7: put quotes around a value that starts with `!`"),
        ("require:\n  errors: != 5", "line 8: put quotes around a value that starts with `!`"),
        ("require:\n  accuracy: >= 0.9", "starts with * & ! % @ or >"),
        ("require:\n  runs: >5", "line 8: write `require` like"),
        ("require: size < 110%", "line 7: write `require` like"),
        ("also: {size}", "line 7: write `also` like `also: {size: minimize}`"),
        ("also: {size: minimse}", "Did you mean `minimize`?"),
        ("target: <5", "line 7: `target`: '<5' is not a score"),
        ("target: nan", "is not a score"),
        ("env: {{A}}", "line 7: a key must be a plain name"),
        pytest.param("#" * 1_000_000, "is over 1 MB", id="too large"),
    ],
)
def test_a_mistake_names_its_line_and_the_fix(read, line, message):
    with pytest.raises(SetupError) as error:
        read(with_lines(line))
    assert message in str(error.value)


def test_flags_override_and_keep_the_named_agents_options(read):
    text = with_lines("max_experiments: 5", "agent: [claude, {name: api, model: a, prices: {input: 1, output: 2}}]")
    settings = read(text, max_experiments="7", agent="api", model="b").settings
    assert settings.max_experiments == 7
    assert [(agent.name, agent.model, agent.prices.output) for agent in settings.agent] == [("api", "b", 2)]


def test_no_front_matter_means_upstreams_values_in_upstreams_checkout(read, tmp_path):
    with pytest.raises(SetupError, match="has no front matter"):
        read("# Goal\n")
    for name in ("train.py", "prepare.py"):
        (tmp_path / name).write_text("print('sharpe:', 1)")
    with pytest.raises(SetupError, match=r"metric is not val_bpb\. `autoresearch init`"):
        read("# Goal\n")
    (tmp_path / "train.py").write_text("print('val_bpb:', 1)")
    task = read("# Goal\n").settings.task
    assert (task.edit, task.metric, task.timeout) == (["train.py"], "val_bpb", None)


def test_the_shipped_program_has_a_holdout():
    assert load(PROJECT / "program.md").settings.holdout.endswith("prepare.py holdout")
