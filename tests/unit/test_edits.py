"""What counts as a constant, for a scope and for the tuner."""

import pytest

from autoresearch.edits.compare import combine, compare
from autoresearch.edits.constants import find_constants, to_tune
from autoresearch.edits.merge import merge_lines
from autoresearch.edits.source import Source


def edit_of(path, text, old, new):
    assert text.count(old) == 1
    return compare(path, text, text.replace(old, new))


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "name", "values"),
    [
        ("m.py", "A = 1\n", "1", "-2", "A", ("1", "-2")),
        ("m.py", "A: int = 2**19  # why\n", "19", "20", "A", ("2**19", "2**20")),
        ("m.py", "A = 'relu'\n", "'relu'", "None", "A", ("'relu'", "None")),
        ("m.py", "B = (\n    0.9,  # first\n    0.99,\n)\n", "0.99", "0.95", "B", ("(0.9, 0.99)", "(0.9, 0.95)")),
        ("m.py", "B = [1, 2]\n", "2", "2, 3", "B", ("[1, 2]", "[1, 2, 3]")),
        ("m.py", "B = (0.9, OTHER)\n", "0.9", "0.8", "B", ("0.9", "0.8")),
        ("m.py", "B = {0: 1.5}\n", "1.5", "2.5", "B", ("{0: 1.5}", "{0: 2.5}")),
        ("m.py", "C = {'a': [{'lr': 0.1}], 'f': f}\n", "0.1", "0.2", "lr", ("0.1", "0.2")),
        ("m.py", "C['lr'] = 0.1\n", "0.1", "0.2", "lr", ("0.1", "0.2")),
        ("m.py", "A, B = 1, 2\n", "2", "3", "B", ("2", "3")),
        ("m.py", "A = B = 1\n", "1", "3", "A = B", ("1", "3")),
        ("m.py", "class C:\n    depth: int = 8\n", "8", "9", "depth", ("8", "9")),
        ("m.py", "def f(self):\n    self.p = 0.1\n", "0.1", "0.2", "self.p", ("0.1", "0.2")),
        ("m.py", "def f(a, b=1, *, c, d=2): pass\n", "1", "3", "b", ("1", "3")),
        ("m.py", "o = Adam(p, lr=0.1)\n", "0.1", "0.2", "lr", ("0.1", "0.2")),
        ("m.py", "if FAST: B = -1.0\n", "1.0", "2.0", "B", ("-1.0", "-2.0")),
        ("m.py", "\ufeffé = 'ü'; β = 'ö'\r\n", "ö", "ä", "β", ("'ö'", "'ä'")),
        ("m.py", "A = 'caf\udce9'\n", "caf", "th", "A", ("'caf\ufffd'", "'th\ufffd'")),
        ("m.py", "print 'old'\nA = 1\n", "1", "2", "A", ("1", "2")),
        ("m.py", 'K = """\nint N = 8; // tune: 1..9\n"""\n', "8", "4", "N", ("8", "4")),
        ("m.c", "static const float LR = 1e-3f; /* why */\n", "1e-3f", "2e-3f", "LR", ("1e-3f", "2e-3f")),
        ("m.c", "double B[2] = {\n  0.9,\n  0.99,\n};\n", "0.99", "0.5", "B", ("{0.9, 0.99}", "{0.9, 0.5}")),
        ("m.cu", "#define BLOCK (1 << 8)\n", "8", "9", "BLOCK", ("(1 << 8)", "(1 << 9)")),
        ("m.rs", "const B: [f64; 2] = [0.9, 0.99];\n", "0.99", "0.5", "B", ("[0.9, 0.99]", "[0.9, 0.5]")),
        ("m.go", "rate := 0.1\n", "0.1", "0.2", "rate", ("0.1", "0.2")),
        ("m.sh", "export A=-1\n", "1", "2", "A", ("-1", "-2")),
        ("m.yaml", "opt:\n  name: adam  # why\n", "adam", "sgd", "name", ("adam", "sgd")),
        ("m.yaml", "b:\n- 1\n- 2\n# next\nc: 3\n", "- 2", "- 2\n- 4", "b", ("- 1 - 2", "- 1 - 2 - 4")),
        ("m.yaml", "a: &x {lr: 1}\nb: *x\n", "1", "2", "lr", ("1", "2")),
        ("m.yaml", "{% if x %}\nname: adam\n", "adam", "sgd", "name", ("adam", "sgd")),
        ("m.json", '{"a": {"lr": 0.1}, "b": [1]}', "0.1", "0.2", "lr", ("0.1", "0.2")),
        ("m.toml", "[t]\nb = [\n  1,\n  2,\n]\n", "2", "3", "b", ("[1, 2]", "[1, 3]")),
        ("m.ini", "[t]\nopt-name = adam\n", "adam", "sgd", "opt-name", ("adam", "sgd")),
        ("m.txt", "Don't ramble.\nwords: 50\n", "50", "80", "words", ("50", "80")),
    ],
)
def test_a_changed_literal_is_a_setting(path, text, old, new, name, values):
    edit = edit_of(path, text, old, new)
    assert (edit.settings, edit.has_code, edit.names) == ({name: values}, False, [])


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        ("m.py", "if FAST: B = -1.0\n", "FAST", "not FAST"),
        ("m.py", "if A < 0: pass\n", "0", "1"),
        ("m.py", "if f(strict=True): pass\n", "True", "False"),
        ("m.py", "if A:\n    pass\n    C = 2\n", "    C", "C"),
        ("m.py", "A = 1\nB = 2\n", "A = 1\nB = 2", "B = 2\nA = 1"),
        ("m.py", "A = 1\n", "A", "B"),
        ("m.py", "A = 1\n", "A", "A = B"),
        ("m.py", "A = 1\n", "=", "+="),
        ("m.py", "A = 1\n", "1", "f(1)"),
        ("m.py", "A = 1\n", "1", "1; import os"),
        ("m.py", "A = 'x'\n", "'x'", "f'{x}'"),
        ("m.py", "A: int = 1\n", "int", "float"),
        ("m.py", "X = A + 1\n", "1", "2"),
        ("m.py", "C = {'a': 1}\n", "'a'", "'b'"),
        ("m.py", "@cache(size=1)\ndef f(): pass\n", "1", "2"),
        ("m.py", "print 'old'\nif A:\n    B = 1\n    C = 2\n", "    C", "C"),
        ("m.c", "int A = 1;\n", "int", "long"),
        ("m.c", "if (a) b = 1;\n", "(a)", "(!a)"),
        ("m.c", "for (i = 0; i < 9; i++) f();\n", "0", "1"),
        ("m.c", "x = a ? b : 1;\n", "1", "2"),
        ("m.c", "x += 1;\n", "1", "2"),
        ("m.c", "#if 0 || X\nf();\n#endif\n", "f()", "g()"),
        ("m.c", "#include <a.h>\n", "a.h", "b.h"),
        ("m.rs", "#[inline]\nfn f() {}\n", "inline", "cold"),
        ("m.go", "//go:noinline\nfunc f() {}\n", "noinline", "nosplit"),
        ("m.yaml", "a:\n  b: 1\n  c: 2\n", "  c", "c"),
        ("m.toml", "[a]\nb = 1\n", "[a]", "[c]"),
        ("m.json", '{"a": 1}', "1", '1, "b": 2'),
        ("m.txt", "Be brief.\n", "brief", "bold"),
    ],
)
def test_a_changed_structure_is_code(path, text, old, new):
    edit = edit_of(path, text, old, new)
    assert (edit.has_code, edit.settings) == (True, {})


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("m.py", "B = (0.10, 'a')\nf(x, y=1)\n", '# why\nB = (\n    0.1,\n    "a",\n)\nf(\n    x, y = 1\n)\n'),
        ("m.c", "int f() { return 1; }\n", "/* why\n */\nint f()\n{\n    return 1; // it's one\n}\n"),
        ("m.rs", "fn f<'a>() {}\n", "/// Why.\nfn f<'a>() {} /* a /* b */ c */\n"),
        ("m.yaml", "a: {b: 1}\n", "a:\n  b: 1  # why\n"),
        ("m.sh", "echo $#\n", "# why\necho $#  # how many\n"),
        ("m.json", '{"a":[1,2]}', '{\n  "a": [\n    1,\n    2\n  ]\n}\n'),
    ],
)
def test_comments_and_layout_are_neither(path, old, new):
    edit = compare(path, old, new)
    assert (edit.has_code, edit.settings) == (False, {})
    if path != "m.yaml":  # whose essence keeps the style of a mapping
        assert Source(path, old).essence == Source(path, new).essence


def test_an_edit_of_both_kinds():
    old = "LR = 1\n# autoresearch: begin net\ny = relu(x, dim=0)\n# autoresearch: end\n"
    edit = compare("m.py", old, old.replace("= 1", "= 2").replace("relu(x, dim=0)", "gelu(x, dim=1) + x"))
    assert edit.settings == {"LR": ("1", "2")}
    assert (edit.has_code, edit.regions, edit.lines) == (True, ["", "net"], 0.2)
    assert edit.names == ["gelu", "x", "relu", "y", "dim"]


def test_a_large_edit_stays_small_and_distinct():
    old, new = edit_of("m.py", f"A = '{'x' * 500}a'\n", "a", "b").settings["A"]
    assert old != new and len(new) <= 80
    many = combine([compare("m.py", f"A{n} = 1", f"A{n} = 2") for n in range(61)])
    assert (len(many.settings), many.has_code) == (60, True)


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("m.py", "\ufeffA = 0.9  # why  # tune: 0.5..0.99\r\nN = 8\r\n", [("A", "0.9", 0.5, 0.99), ("N", "8", 4, 16)]),
        ("m.py", "SEED = 1\nS = 'x'\nif S:\n    local = 3\nf(a=1)\nA = B = 0\nL = [1, S]\n'''\nC = 1\n'''\n", []),
        ("m.py", "s = 'é\udce9'\nf(\n    lr=-1,  # tune: -2..0\n)\n", [("lr", "-1", -2, 0)]),
        ("m.py", "@tuned(\n    warps=4,  # tune: 1..8\n)\ndef f(): pass\n", [("warps", "4", 1, 8)]),
        ("m.py", "def f(:\nA = 2\n", [("A", "2", 1, 4)]),
        ("m.py", "# A = 1  # tune: 5..1\nf()  # tune: later\n", []),
        ("m.c", "const int N = 8;\n/*\nint M = 1;\n*/\n", [("N", "8", 4, 16)]),
        ("m.c", "#define N 8 // tune: 1..9\n", [("N", "8", 1, 9)]),
        ("m.rs", "fn f() {\r\n    let r: f64 = 0.5; // tune: 0.1..1\r\n}\r\n", [("r", "0.5", 0.1, 1)]),
        ("m.yaml", "a:\n  b: 10_000  # tune: 1000..500000\n  c: 1\n", [("b", "10_000", 1000, 500000)]),
        ("m.toml", "[t]\nlr = 1e-3  # tune: 1e-4..1e-2\n", [("lr", "1e-3", 1e-4, 1e-2)]),
        ("params", "C = 1  # tune: 0.5..2\n#D = 1  # tune: 0..2\n", [("C", "1", 0.5, 2)]),
    ],
)
def test_what_can_be_tuned(path, text, expected):
    found = find_constants(path, text)
    assert [(c.name, text[slice(*c.span)], c.low, c.high) for c in found.tunable] == expected
    assert not found.problems
    for constant in found.tunable:
        start, end = constant.span
        edit = compare(path, text, text[:start] + "7" + text[end:])
        assert (list(edit.settings), edit.has_code) == ([constant.name], False)


def test_only_a_range_of_integers_yields_integers():
    found = find_constants("m.py", "A = 1  # tune: 0..2\nB = 1  # tune: 0.5..2\n")
    assert [constant.spell(1.23456) for constant in found.tunable] == ["1", "1.23"]


@pytest.mark.parametrize(
    "line",
    [
        "A = 1  # tune: 5..1",
        "A = 1  # tune: 1-5",
        "A = 1  # tune: 1..1e999",
        "A = 2**4  # tune: 1..32",
        "A = f(B)  # tune: 1..32",
        "f(a=1, b=2)  # tune: 1..3",
    ],
)
def test_a_spoiled_mark_is_a_problem_and_frees_no_other_constant(line):
    found = find_constants("m.py", f"B = 1\n{line}\n")
    assert [problem.partition(":")[0] for problem in found.problems] == ["m.py, line 2"]
    assert to_tune({"m.py": found}) == []


def test_a_proposal_that_took_the_keep_in_gets_it_once():
    base = b"RATE = 1\nSIZE = 1\ndef f(x):\n    return x\n"
    first = base.replace(b"    return", b"    x = gate(x)\n    x = mix(x)\n    x = norm(x)\n    x = cap(x)\n    return")
    best = first.replace(b"SIZE = 1", b"SIZE = 2")
    proposal = first.replace(b"    x = cap(x)\n", b"    x = cap(x, 15)\n    x = drop(x)\n")
    assert merge_lines(base, best, proposal) == proposal.replace(b"SIZE = 1", b"SIZE = 2")


LARGE = "".join(f"@cache\ndef f{n}(a):\n    return a * {n}\n" for n in range(2000))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("A = 1\n", "A = 2\n"),
        ("A = 1\n", "A = 1  # a comment\n"),
        ("A = 1\n", "A = 1\nB = f3(A)\n"),
        ('TEXT = """\nA = 1\n"""\n', 'TEXT = """\nA = 1  # text\n"""\n'),
        ("if X:\n    A = 1\nelse:\n    A = 2\n", "if X:\n    A = 1\nelse:\n    A = 3\n"),
        ("A = [\nB,\n1,\n]\n", "A = [\nB,\n2,\n]\n"),
        ("A = 1\n", "A = (\n"),
    ],
)
def test_a_large_file_is_compared_as_a_small_one_is(old, new):
    small, large = compare("a.py", old, new), compare("a.py", LARGE + old + LARGE, LARGE + new + LARGE)
    assert (large.settings, large.has_code, large.lines) == (small.settings, small.has_code, small.lines)
