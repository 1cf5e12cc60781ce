"""Commits that a spreadsheet has taken for numbers."""

import pytest

from autoresearch.record.results import Results, restore_commits


@pytest.mark.parametrize(
    ("commit", "saved"),
    [
        ("0012345", "12345"),
        ("1234e56", "1.23E+59"),
        ("1234e56", "1,234E+059"),
        ("1999e02", "2.00E+05"),
        ("0012e03", "12000"),
        ("0e12345", "0.00E+00"),
        ("12e3456", "12E3456"),
    ],
)
def test_a_commit_that_was_saved_as_a_number_is_still_known(tmp_path, commit, saved):
    (tmp_path / "log").write_text(f'commit;loss\r"abcdef0";1\r{saved};2\r1234567;3\r')
    assert Results(tmp_path / "log").count([commit, "1234568"])[commit] == 1


def test_a_number_is_not_taken_for_another_commit():
    cells = ["1234567", "12346", "1.23E+58", "0012345", "12345"]
    assert restore_commits(cells, ["1234568", "0012345", "1234e56"]) == cells
