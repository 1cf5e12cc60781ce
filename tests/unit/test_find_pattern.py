"""A name's number is found in what tools print, and the pattern that is written down reads the next run too."""

import pytest

from autoresearch.scores.find_pattern import ways_to_read
from autoresearch.scores.pattern import find
from autoresearch.scores.quantity import Quantity, read_start, read_whole

GO = """\
goos: linux
BenchmarkSort
BenchmarkSort-16       \t    5000\t    231904 ns/op\t    8192 B/op\t       3 allocs/op
BenchmarkSortLarge-16  \t      40\t  30117210 ns/op\t  819200 B/op\t       3 allocs/op
ok  \texample/sort\t3.102s
"""
ONE_GO = "BenchmarkSort-16   5000   231904 ns/op   12.50 MB/s   8192 B/op   3 allocs/op\n"
CRITERION = """\
Benchmarking lex: Warming up for 3.0000 s
Benchmarking lex: Collecting 100 samples in estimated 5.1 s (197k iterations)
Benchmarking lex: Analyzing
lex                     time:   [998.10 µs 999.52 µs 1.0013 ms]
                        change: [-1.2% +0.3% +1.9%] (p = 0.71 > 0.05)
lex a rather long document
                        time:   [4.1000 ms 4.2000 ms 4.3000 ms]
"""
HYPERFINE = """\
Benchmark 1: ./solve 3
  Time (mean ± σ):     812.4 ms ±   9.1 ms    [User: 790.2 ms, System: 21.0 ms]
  Range (min … max):   801.0 ms … 829.9 ms    10 runs
"""  # noqa: RUF001
PYTEST = """\
------------------------- benchmark: 2 tests -------------------------
Name (time in us)          Min                   Max                  Mean             StdDev            OPS (Kops/s)
----------------------------------------------------------------------
test_small             11.0000 (1.0)         90.0000 (1.0)         12.5000 (1.0)       1.0000 (1.0)           80.0000 (1.0)
test_large[9]       1,100.0000 (100.00)   9,000.0000 (100.00)   1,250.0000 (100.00)   10.0000 (10.00)          0.8000 (0.01)
----------------------------------------------------------------------
"""  # noqa: E501
GOOGLE = """\
Benchmark             Time             CPU   Iterations
-------------------------------------------------------
BM_Hash/64          141 ns          140 ns      4982112
"""
JMH = """\
Benchmark        Mode  Cnt   Score   Error  Units
Codec.decode     avgt   25  17.250 ± 0.310  us/op
"""
KERAS = "Epoch 2/2\n60/60 - 1s - loss: 0.31 - val_loss: 0.47\n60/60 - 1s - loss: 0.28 - val_loss: 0.44\n"
WRK = """\
  Thread Stats   Avg      Stdev     Max
    Latency   640.00us    0.90ms  12.00ms
  Latency Distribution
     50%  250.00us
     99%    5.50ms
Transfer/sec:    600.00MB
"""
CATCH = """\
benchmark name        samples       iterations    est run time
                      mean          low mean      high mean
--------------------------------------------------------------
sort 100                        100             2       4.1 ms
                            20.5 us       20.4 us      20.9 us
"""
R_TIME = "   user  system elapsed\n  0.512   0.004   0.517\n"
EPOCHS = "epoch   train_loss  valid_loss\n0       0.51        0.41\n1       0.31        0.35\n"
GNU_TIME = "2.10user 0.05system 0:02.17elapsed 99%CPU (0avgtext+0avgdata 9120maxresident)k\n"


@pytest.mark.parametrize(
    ("text", "name", "value", "unit"),
    [
        (GO, "BenchmarkSort", 231904, "ns/op"),
        (GO, "BenchmarkSortLarge-16", 30117210, "ns/op"),
        (ONE_GO, "ns/op", 231904, "ns/op"),
        (ONE_GO, "allocs/op", 3, "allocs/op"),
        (ONE_GO, "MB/s", 12.5, "MB/s"),
        ("BenchmarkSort/short-4  100  52.5 ns/op\n", "BenchmarkSort/short", 52.5, "ns/op"),
        (CRITERION, "lex", 999.52, "µs"),
        (CRITERION, "lex a rather long document", 4.2, "ms"),
        ("lex   time:   [1.0 ms 1.1 ms 1.2 ms]\n  thrpt:  [80 MiB/s 90 MiB/s 99 MiB/s]\n", "time", 1.1, "ms"),
        ("lex   time:   [1.0 ms 1.1 ms 1.2 ms]\n  thrpt:  [80 MiB/s 90 MiB/s 99 MiB/s]\n", "thrpt", 90, "MiB/s"),
        ("test tests::lex ... bench:      41,207.50 ns/iter (+/- 1,033)\n", "lex", 41207.5, "ns/iter"),
        (HYPERFINE, "Time", 812.4, "ms"),
        (HYPERFINE, "time", 812.4, "ms"),
        (HYPERFINE, "mean", 812.4, "ms"),
        (HYPERFINE, "User", 790.2, "ms"),
        (HYPERFINE, "min", 801, "ms"),
        (HYPERFINE, "max", 829.9, "ms"),
        (PYTEST, "test_small", 12.5, "us"),
        (PYTEST, "test_large[9]", 1250, "us"),
        (PYTEST.replace("test_large", "\n"), "Min", 11, "us"),
        (PYTEST.replace("test_large", "\n"), "OPS", 80, "Kops/s"),
        (GOOGLE, "BM_Hash/64", 141, "ns"),
        (GOOGLE, "BM_Hash", 141, "ns"),
        (GOOGLE, "CPU", 140, "ns"),
        (JMH, "Codec.decode", 17.25, "us/op"),
        (JMH, "Score", 17.25, "us/op"),
        ("| Method | Mean | Error |\n|---|---:|---:|\n| Lex | 1,204.5 ns | 3.1 ns |\n", "Lex", 1204.5, "ns"),
        ("│ test_acc │ 0.871 │\n│ test_loss │ 0.4 │\n", "test_acc", 0.871, ""),
        ("name,mean,stddev\nlex,0.25,0.01\n", "mean", 0.25, ""),
        ("lex x 2,041,377 ops/sec ±0.61% (92 runs sampled)\n", "lex", 2041377, "ops/sec"),
        ("lex 2 files x 41,377 ops/sec ±0.61% (92 runs sampled)\n", "ops/sec", 41377, "ops/sec"),
        ("lex: Mean +- std dev: 41.2 us +- 0.3 us\n", "lex", 41.2, "us"),
        ("5000 loops, best of 5: 61.7 usec per loop\n", "per loop", 61.7, "usec"),
        ("\nreal\t1m2.500s\nuser\t0m1.000s\n", "real", 62.5, "s"),
        ("real 2.17\nuser 2.10\n", "user", 2.1, ""),
        (GNU_TIME, "elapsed", 2.17, "s"),
        (GNU_TIME, "system", 0.05, ""),
        ("        2.17 real         2.10 user         0.05 sys\n", "user", 2.1, ""),
        ("./a  2.10s user 0.05s system 99% cpu 2.170 total\n", "total", 2.17, ""),
        ("\tElapsed (wall clock) time (h:mm:ss or m:ss): 1:02.17\n", "Elapsed", 62.17, "s"),
        ("\tMaximum resident set size (kbytes): 9120\n", "Maximum resident set size", 9120, ""),
        ("  7,340,112   cycles    # 3.1 GHz\n  2.170 seconds time elapsed\n", "cycles", 7340112, ""),
        ("  7,340,112   cycles    # 3.1 GHz\n  2.170 seconds time elapsed\n", "elapsed", 2.17, "seconds"),
        ("METRIC lex_ms=7.25\nMETRIC total_lex_ms=9\n", "lex_ms", 7.25, ""),
        ("2031-01-05 08:15:00,120 INFO f1: 0.81\n", "f1", 0.81, ""),
        ("INFO:train:f1=0.81\n", "f1", 0.81, ""),
        ("[08:15:00] f1 0.81\n", "f1", 0.81, ""),
        ("The f1 is 0.81.\n", "f1", 0.81, ""),
        ("{'loss': 2.0, 'eval_loss': 0.5, 'epoch': 3.0}\n", "loss", 2, ""),
        ("{'f1': np.float64(0.81), 'loss': tensor(0.5000)}\n", "f1", 0.81, ""),
        ('result {"f1":"0.81","n":4}\n', "f1", 0.81, ""),
        (KERAS, "loss", 0.28, ""),
        (KERAS, "val_loss", 0.44, ""),
        ("step 10: train loss 2.5, val loss 2.6\nstep 20: train loss 2.1, val loss 2.3\n", "val loss", 2.3, ""),
        ("step 10 loss: 2.5\nfinal loss: 2.0\n", "loss", 2, ""),
        ("100%|##| 9/9 [00:01<00:00, 8.1it/s, loss=0.37]\n", "loss", 0.37, ""),
        ("[49]\tvalidation_0-rmse:3.75\n", "rmse", 3.75, ""),
        ("Test set: Average loss: 0.03, Accuracy: 9901/10000 (99%)\n", "Accuracy", 9901, ""),
        ("    accuracy      0.91     200\n   macro avg 0.9 0.9 0.9 200\n", "accuracy", 0.91, ""),
        ("=== 41 passed, 2 failed in 0.52s ===\n", "passed", 41, ""),
        ("Done in 1.5s\n", "Done", 1.5, "s"),
        ("BenchmarkSort\nBenchmarkSort \t 5000\t 231 ns/op\n", "BenchmarkSort", 231, "ns/op"),
        ("finished in 2m 5s\n", "finished", 125, "s"),
        ("took 1h3m\n", "took", 3780, "s"),
        ("reward: \u22124.5\n", "reward", -4.5, ""),
        ("lookups.........: 300   9.8/s\n", "lookups", 300, ""),
        ("f1:\n0.81\n", "f1", 0.81, ""),
        ("Read 80 files (40.5 files/s)\n", "files/s", 40.5, "files/s"),
        # A spread, an aside, a count or a clock stands nearer than the score.
        ("2.5 ms ± 40 µs per loop (mean ± std. dev. of 7 runs)\n", "per loop", 2.5, "ms"),
        ("  2.170 +- 0.004 seconds time elapsed  ( +-  0.2% )\n", "elapsed", 2.17, "seconds"),
        ("  0.75 seconds (1.5 M allocations: 80 MiB)\n", "seconds", 0.75, "seconds"),
        ("Top-1 error (5 crops) 21.5\n", "error", 21.5, ""),
        (" Recall (AR) @[ IoU=0.50 | maxDets=100 ] = 0.625\n", "AR", 0.625, ""),
        ("  (min, avg, max) = (1.0, 2.0, 3.0), stdev = 0.5\n", "avg", 2, ""),
        ("Best f1 after 100 rounds: 0.81\n", "f1", 0.81, ""),
        ("5000 loops, best of 5: 61.7 usec per loop\n", "best", 61.7, "usec"),
        ("epoch 3 speed 500 tokens/s\n", "speed", 500, "tokens/s"),
        ("step 5 loss 1.8 saved\n", "loss", 1.8, ""),
        ("08:15:00 lex took 5 cycles\n", "lex", 5, ""),
        (WRK, "Latency", 640, "us"),
        (WRK, "99%", 5.5, "ms"),
        (CATCH, "sort 100", 20.5, "us"),
        (R_TIME, "elapsed", 0.517, ""),
        (EPOCHS, "valid_loss", 0.35, ""),
        ("│ Stat │ 50% │ 99% │ Avg │\n│ Latency │ 1 ms │ 3 ms │ 1.5 ms │\n", "Latency", 1.5, "ms"),
        ("Name     ips    average   99th %\nlex   2.5 K     400 μs   729 μs\n", "lex", 400, "μs"),
        ("|  ns/op |  op/s | name\n|-------:|------:|:----\n|   2.50 | 400.0 | `lex`\n", "op/s", 400, ""),
        ("│ (index) │ Name  │ ops/sec  │\n│ 0       │ 'lex' │ '41,621' │\n", "ops/sec", 41621, ""),
        ("  Class    R   mAP): 100%|###| 4/4 [00:01<00:00]\n    all  0.5   0.625\n", "mAP", 0.625, ""),
    ],
)
def test_one_reading(text, name, value, unit):
    assert [way.found.quantity for way in ways_to_read(name, text)] == [Quantity(value, unit)]


@pytest.mark.parametrize(
    ("text", "name", "values"),
    [
        (GO, "ns/op", [231904, 30117210]),
        (CRITERION, "time", [999.52, 4.2]),
        (PYTEST, "Mean", [12.5, 1250]),
        ("step 20: train loss 2.1, val loss 2.3\n", "loss", [2.1, 2.3]),
        ("BenchmarkA/x-2 10 5 ns/op\nBenchmarkA/y-2 10 7 ns/op\n", "BenchmarkA", [5, 7]),
        ("[train] loss: 2.5\n[val] loss: 2.6\n[train] loss: 2.1\n[val] loss: 2.3\n", "loss", [2.1, 2.3]),
        (
            "SET: 900 requests per second, p50=0.25 msec\nGET: 950 requests per second, p50=0.2 msec\n",
            "p50",
            [0.25, 0.2],
        ),
        ("1/2 - ETA: 3s - loss: 0.5\n2/2 - 3s 2ms/step - loss: 0.4\n", "loss", [0.4]),
        (GO, "Sort", []),
        ("loss is high\n", "loss", []),
        ("took loss: 1,5\n", "loss", []),
    ],
)
def test_several_readings_or_none(text, name, values):
    assert sorted(way.found.quantity.value for way in ways_to_read(name, text)) == sorted(values)


@pytest.mark.parametrize(
    ("text", "name", "old", "new", "read"),
    [
        (GO, "BenchmarkSort", "-16       \t    5000\t    231904", "-8\t123456789\t9.5", Quantity(9.5, "ns/op")),
        (GO, "BenchmarkSort", "BenchmarkSort-16 ", "--- FAIL", None),
        (ONE_GO, "BenchmarkSort", "-16", "", Quantity(231904, "ns/op")),
        ("5 loops, best of 5: 1.5 usec per loop\n", "per loop", "1.5 usec", "900 nsec", Quantity(900, "nsec")),
        ("./a  2.10s user 0.05s system\n", "user", "2.10s", "900ms", Quantity(900, "ms")),
        ("time_lex   900±10μs\n", "time_lex", "900±10μs", "1.2±0.1ms", Quantity(1.2, "ms")),
        ("Name  Outliers  OPS\nlex   1;15      29.5\n", "OPS", "1;15", "22;7", Quantity(29.5)),
        ("| Command | Mean [ms] |\n|:--|--:|\n| `a` | 1.5 ± 0.3 |\n", "Mean", "[ms]", "[s]", Quantity(1.5, "s")),
        ("Wall time: 59 s\n", "Wall time", "59 s", "1min 2s", Quantity(62, "s")),
        (EPOCHS, "valid_loss", "0.35\n", "0.35\n2031-01-05 08:15:00 9 files\nSaved in 3 s\n", Quantity(0.35)),
        (CRITERION, "lex", "998.10 µs 999.52 µs 1.0013 ms", "1.1 s 1.2 s 1.3 s", Quantity(1.2, "s")),
        (HYPERFINE, "mean", "812.4 ms", "1.204 s", Quantity(1.204, "s")),
        (PYTEST, "test_small", "time in us", "time in ms", Quantity(12.5, "ms")),
        ("Name (time in us)    Min\n------\nlex    1.006\n", "lex", "in us", "in ns", Quantity(1.006, "ns")),
        ("name  calls  latency (ms)\nlex      40           1.5\n", "lex", "(ms)", "(s)", Quantity(1.5, "s")),
        (PYTEST, "test_small", "11.0000 (1.0) ", "1,011.0000 (>1000.0)", Quantity(12.5, "us")),
        ("Dec 31 23:59 INFO f1: 0.8\n", "f1", "Dec 31 23:59", "Jan 1 00:01", Quantity(0.8)),
        ("a INFO f1: 0.8\n", "f1", "\n", "\na DEBUG f1: 1.0\nbest_f1: 1.0\n", Quantity(0.8)),
        ("1 loss=2.0\n2 loss=1.0\n", "loss", "1.0", "inf", Quantity(float("inf"))),
    ],
)
def test_the_pattern_holds_when_the_output_changes(text, name, old, new, read):
    (way,) = ways_to_read(name, text)
    found = find(way.pattern, text.replace(old, new))
    assert (found and found.quantity) == read


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("600.4ms", "s", 0.6004),
        ("2 μs", "ns", 2000),
        ("1m30s", "min", 1.5),
        ("1:00:00", "h", 1),
        ("1_500", "k", 1.5),
        ("2 Kops/s", "ops/s", 2000),
        ("3 ops/ms", "ops/s", 3000),
        ("1.5 ms/op", "ns/op", 1.5e6),
        ("1 GiB/s", "MiB/s", 1024),
        ("900 bytes", "kB", 0.9),
        ("1.5Gi/s", "Mi/s", 1536),
        ("2 s/it", "it/s", None),
        ("2 ms", "", None),
        ("2 MB", "Mb", None),
        ("2 m", "s", None),
    ],
)
def test_units(text, unit, value):
    quantity = read_whole(text)
    assert quantity.to(unit) == (quantity if value is None else Quantity(value, unit))


def test_a_word_after_a_number_is_its_unit_only_if_it_is_one():
    assert [read_start(text).unit for text in ("3 ms ago", "3 at last", "3 s=4", "3, s")] == ["ms", "", "", ""]
    assert [read_start(text).unit for text in ("3 ± 1 ms", "3 ± 1%", "3 ± 1.5 %")] == ["ms", "", ""]


def test_each_choice_of_a_column_has_the_headers_unit():
    ways = ways_to_read("lex", "Name (time in us)    Min    Max\nlex                1.500  9.000\n")
    assert [way.found.quantity for way in ways] == [Quantity(1.5, "us"), Quantity(9, "us")]
