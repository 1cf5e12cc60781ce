import pytest

from autoresearch.process import priority


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "50000 100000\n"}, 0.5),
        ({"cpu/cpu.cfs_quota_us": "25000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 0.25),
        ({"cpu.max": "max 100000\n"}, None),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, None),
    ],
)
def test_a_containers_quota_counts_as_its_cores(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr(priority, "CONTROL_GROUPS", tmp_path)
    unlimited = priority.usable_cores()
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert priority.usable_cores() == (cores or unlimited)
