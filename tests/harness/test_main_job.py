"""One short night of real training. tests/training has the rest, with the download and the data."""


def test_a_night_on_the_shipped_task_trains_and_scores(gpt):
    gpt.configure(rigor="fast", check=None)
    gpt.run("put('HEAD_LR', 0.0, 'train.py')")
    assert gpt.column("status") == ["keep", "discard"]
    assert 0 < float(gpt.column("score")[0]) < 1
    assert "has stalled" in gpt.reasons()[1]  # a head that stays at zero learns nothing
