"""The compile cache: what it takes from a slot, what it gives to the next, and what it drops."""

import itertools
import os
import subprocess
import sys

import pytest

from autoresearch.harness import compile_cache

NAMES = [f"inductor/ab/{letter * 40}.py" for letter in "abcdef"]


@pytest.fixture
def new_slot(tmp_path, monkeypatch):
    monkeypatch.setenv("AUTORESEARCH_CACHE", str(tmp_path / "cache"))
    numbers = itertools.count(1)

    def make(files=None):
        temporary = tmp_path / ("é \\" * next(numbers))
        temporary.mkdir()
        slot = compile_cache.make_slot(temporary)
        for name, data in (files or {}).items():
            (slot / name).parent.mkdir(parents=True, exist_ok=True)
            (slot / name).write_bytes(data)
        monkeypatch.setattr(compile_cache, "_own_slot", lambda: str(slot))
        return slot

    return make


def found(slot, name):
    compile_cache.unpack(str(slot / name))
    return (slot / name).read_bytes() if (slot / name).exists() else None


def test_a_slot_gets_only_what_it_asks_for_with_its_own_path_in_it(new_slot):
    first = new_slot(dict.fromkeys(NAMES[:2], b""))
    (first / NAMES[0]).write_bytes(b"see " + bytes(first) + b"/x")
    compile_cache.keep(first)
    second = new_slot()
    assert found(second, NAMES[0]) == b"see " + bytes(second) + b"/x"
    assert not (second / NAMES[1]).exists()


@pytest.mark.parametrize("look", ["os.path.exists(folder)", "os.listdir(folder)", "open(folder + '/graph').read()"])
def test_each_way_in_which_torch_looks_for_an_entry_finds_it(new_slot, look):
    """Torch 2.16 lists a graph's folder without asking whether it exists."""
    entry = f"inductor/fxgraph/ab/{40 * 'a'}"
    compile_cache.keep(new_slot({f"{entry}/graph": b"code"}))
    slot = new_slot()
    code = f"import os, {compile_cache.__name__} as cache; cache.unpack_on_demand(); folder = {str(slot / entry)!r}"
    env = os.environ | compile_cache.environment(slot)
    assert subprocess.run([sys.executable, "-c", f"{code}; assert {look}"], env=env).returncode == 0


def test_a_full_cache_drops_what_has_gone_unused_for_longest(new_slot, monkeypatch):
    monkeypatch.setattr(compile_cache, "LARGEST_BYTES", 550_000)
    for name in NAMES[:5]:
        compile_cache.trim()
        compile_cache.keep(new_slot({name: bytes(100_000)}))
        for age, archive in enumerate(sorted(archives(), key=os.path.getmtime)):
            os.utime(archive, (age, age))
    assert len(archives()) == 5
    user = new_slot()
    assert found(user, NAMES[0])
    compile_cache.keep(user)
    compile_cache.keep(new_slot({NAMES[5]: bytes(100_000)}))
    compile_cache.trim()

    last = new_slot()
    assert [bool(found(last, name)) for name in NAMES] == [True, False, False, True, True, True]


def archives():
    return list(compile_cache.store_folder().rglob("*.zip"))


def test_a_cache_with_room_is_never_listed(new_slot, monkeypatch):
    compile_cache.keep(new_slot({NAMES[0]: b"first"}))
    compile_cache.trim()
    walk, walked = os.walk, []
    monkeypatch.setattr(os, "walk", lambda folder: walked.append(folder) or walk(folder))
    slot = new_slot({NAMES[1]: b"second"})
    compile_cache.trim()
    assert found(slot, NAMES[0]) == b"first"
    compile_cache.keep(slot)
    assert walked == [slot]


def test_a_link_does_not_lead_the_referee_to_the_data(new_slot, tmp_path):
    secret = tmp_path / "data" / NAMES[0].rpartition("/")[2]
    secret.parent.mkdir()
    secret.write_text("validation text")
    slot = new_slot({NAMES[1]: b"kernel"})
    (slot / NAMES[0]).symlink_to(secret)
    (slot / "inductor/cd").symlink_to(secret.parent)
    compile_cache.keep(slot)
    assert len(archives()) == 1
    for swapped_after_the_listing in (NAMES[0], f"inductor/cd/{secret.name}"):
        with pytest.raises(OSError, match="symbolic links"):
            compile_cache._read_without_links(slot, swapped_after_the_listing)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data.replace(b"nel", b"NEL")]
)
def test_a_damaged_entry_is_only_missing(new_slot, damage):
    compile_cache.keep(new_slot({NAMES[0]: b"a kernel"}))
    (archive,) = archives()
    archive.write_bytes(damage(archive.read_bytes()))
    assert found(new_slot(), NAMES[0]) is None
