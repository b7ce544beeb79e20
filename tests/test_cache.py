import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pairsmith.cli import main
from pairsmith.core.cache import Cache, digests


def shelf(folder, model="m"):
    return Cache(str(folder)).shelf(f"vectors of {model}", {"model": model})


@given(st.dictionaries(st.text(), st.binary(max_size=40), max_size=20))
def test_values_come_back_at_once_and_in_a_later_run(tmp_path_factory, values):
    folder = tmp_path_factory.mktemp("cache")
    first = shelf(folder)
    for request, value in values.items():
        first.put(request, value)
    for reader in (first, shelf(folder)):
        assert {request: reader.get(request) for request in values} == values
        assert reader.get("never stored " * 9) is None
    assert all(shelf(folder, "another").get(request) is None for request in values)


def test_a_log_cut_or_damaged_at_any_byte_never_gives_a_wrong_value(tmp_path):
    values = {"a": b"first", "b": b"second", "c": b"third"}
    writer = shelf(tmp_path)
    for request, value in values.items():
        writer.put(request, value)
    (log,) = tmp_path.rglob("*.log")
    whole = log.read_bytes()
    for at in range(len(whole)):
        for broken in (whole[:at], whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]):
            log.write_bytes(broken)
            reader = shelf(tmp_path)
            found = {request: reader.get(request) for request in values}
            assert None in found.values()
            assert all(value in (None, values[request]) for request, value in found.items())
            assert at < len(whole) // 3 or found["a"] == b"first"


def test_a_value_stored_again_after_damage_is_found(tmp_path):
    shelf(tmp_path).put("a", b"value")
    (log,) = tmp_path.rglob("*.log")
    log.write_bytes(log.read_bytes()[:-1] + b"X")
    shelf(tmp_path).put("a", b"value")
    assert shelf(tmp_path).get("a") == b"value"


def test_rows_written_by_several_writers_at_once_are_all_found(tmp_path):
    rows = np.random.default_rng(0).random((4000, 600), np.float32)
    keys = digests(map(str, range(5000)))
    writers = [shelf(tmp_path), shelf(tmp_path)]
    with ThreadPoolExecutor(4) as pool:
        for n, start in enumerate(range(0, 4000, 500)):
            pool.submit(writers[n % 2].put_rows, keys[:4000][start:][:2000], rows[start:][:2000])
    found = np.zeros((5000, 600), np.float32)
    for positions, stored in shelf(tmp_path).get_rows(keys):
        found[positions] += stored
    assert np.array_equal(found[:4000], rows)
    assert not found[4000:].any()


def test_pruning_removes_the_least_recently_used_and_nothing_foreign(tmp_path, capsys):
    shelf(tmp_path, "old").put("a", bytes(600_000))
    os.utime(next(tmp_path.rglob("label")), (0, 0))
    shelf(tmp_path, "new").put("a", bytes(600_000))
    (tmp_path / "work/mine.txt").write_text("mine")
    assert main(["cache", "--cache", str(tmp_path), "--prune", "1MB"]) == 0
    assert "vectors of new" in capsys.readouterr().out
    assert shelf(tmp_path, "old").get("a") is None
    assert shelf(tmp_path, "new").get("a") == bytes(600_000)
    assert (tmp_path / "work/mine.txt").exists()
