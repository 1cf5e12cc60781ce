"""Finding the past outcomes that resemble an idea, and reading a record of them."""

import pytest

from autoresearch.errors import SetupError
from autoresearch.program.known_outcomes import read_record
from autoresearch.search.similar import Outcome, most_similar


def found(idea, *descriptions, count=5):
    return [outcome.description for outcome in most_similar(idea, [Outcome(d, "kept") for d in descriptions], count)]


@pytest.mark.parametrize(
    ("idea", "description"),
    [
        ("MATRIX_LR=0.05", "a higher matrix rate"),
        ("matrixRate", "the matrix"),
        ("LR", "learning rates"),
        ("WEIGHT_DECAY", "no WD"),
        ("RoPE", "ROTARY_BASE"),
        ("n-gram", "ngrams"),
        ("Größe", "GRÖSSE"),
    ],
)
def test_other_spellings_of_a_subject_are_found(idea, description):
    assert found(idea, "gradient clipping", description) == [description]


def test_small_words_numbers_and_directions_find_nothing():
    assert found("Increase the depth from 8 to 10", "Increase the cap from 8 to 10") == []


def test_a_rare_word_counts_for_more_than_a_common_one():
    assert found("bigram LR", "bigram size", "head LR", "matrix LR", "scalar LR")[0] == "bigram size"


def test_words_side_by_side_count_for_more_than_words_apart():
    assert found("head LR", "head LR, matrix init", "head init, matrix LR")[0] == "head LR, matrix init"


@pytest.mark.parametrize(("idea", "closest"), [("depth 10", "depth 10"), ("increase depth", "raise depth")])
def test_values_and_directions_order_the_outcomes_of_one_subject(idea, closest):
    assert found(idea, "depth 10", "raise depth", "depth 12", "lower depth")[0] == closest


def test_the_later_of_equals_comes_first_and_the_count_is_kept():
    outcomes = [Outcome("warmup", str(number)) for number in range(5000)]
    assert most_similar("warmup", outcomes, 2) == [outcomes[-1], outcomes[-2]]
    assert most_similar("warmup", outcomes, -1) == []


def test_only_descriptions_are_compared():
    assert most_similar("warmup", [Outcome("depth", "warmup", "warmup")], 3) == []


def test_nothing_to_compare():
    assert found("warmup") == found("", "warmup") == found("warmup", "") == []


CLEAN = "description\tresult\tsource\nβ2 up, a little\tworse\ta night\nno warmup\tbetter\t\n"
OUTCOMES = [Outcome("β2 up, a little", "worse", "a night"), Outcome("no warmup", "better")]


def read(tmp_path, content):
    path = tmp_path / "record.tsv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_record(path)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n\t\t\n"),
        CLEAN.replace("\t", " \t ").rstrip(),
        CLEAN.replace("\t", ";"),
        f"Our record\n\n{CLEAN}# More to come.\n",
        CLEAN.replace("no warmup", "description\tresult\tsource\nno warmup"),
        CLEAN.replace("β2 up, a little", '"β2 up,\na little"'),
        'description,result,source\n"β2 up, a little",worse,a night\nno warmup,better\n',
        '"Source"\tRESULT\tcard\t Description\na night\tworse\tH100\tβ2 up, a little\n\tbetter\t\tno warmup\n',
    ],
)
def test_a_record_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert read(tmp_path, content) == OUTCOMES


@pytest.mark.parametrize("description", ['"cautious" decay', '"unclosed', 'a 5" window', "#3 again"])
def test_typed_quotes_and_signs_are_text_and_swallow_no_row(tmp_path, description):
    outcomes = read(tmp_path, f"description\tresult\n{description}\tworse\nno warmup\tbetter\n")
    assert outcomes == [Outcome(description, "worse"), OUTCOMES[1]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no header"),
        ("idea\tresult\nwarmup\tworse\n", "no header"),
        (b"PK\x03\x04\x00\xff", "no header"),
        ("description\tresult\tResult\n", "more than one column named `result`"),
        (CLEAN + "depth 9   better\n", "Line 4 .* has no result"),
        (CLEAN + "\tbetter\n", "Line 4 .* has no description"),
        (CLEAN + "depth\t9\tbetter\ta night\n", "Line 4 .* more cells"),
        pytest.param(CLEAN + "x" * 200_000, "not a table", id="an endless cell"),
        pytest.param(CLEAN + "depth\tbetter\n" * 80_000, "larger than 1 MB", id="too large"),
    ],
)
def test_a_bad_record_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(SetupError, match=cause):
        read(tmp_path, content)


@pytest.mark.parametrize("name", ["absent.tsv", "."])
def test_a_record_that_cannot_be_opened(tmp_path, name):
    with pytest.raises(SetupError, match="cannot be read"):
        read_record(tmp_path / name)
