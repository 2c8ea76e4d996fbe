import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from cnngen.runtime.common import workers
from cnngen.runtime.data import cache as cache_module
from cnngen.runtime.data import prepare as decoding
from cnngen.runtime.data.manifest import DataOptions
from cnngen.runtime.data.readers import folders
from cnngen.runtime.images import decoding as images
from cnngen.runtime.images.decoding import read_fitted
from tests.data.helpers import class_folders, noise, refusal, save, write
from tests.data.preparing import prepare

SHAPE = (3, 6, 6)
OPTIONS = DataOptions()
SCRIPT = """
    import multiprocessing, sys, time
    from pathlib import Path
    from cnngen.runtime.common import workers
    from cnngen.runtime.data import prepare as decoding
    from cnngen.runtime.data.manifest import DataOptions
    from tests.data.preparing import prepare
    from cnngen.runtime.data.readers import folders

    def hang(*_):
        print("decoding", flush=True)
        time.sleep(100)

    if __name__ == "__main__":
        multiprocessing.set_start_method(sys.argv[2])
        workers.MIN_FOR_PROCESSES, workers.WORKERS = 1, 2
        if sys.argv[3:]:
            decoding.decode_one = hang
        print(prepare(folders.read(Path(sys.argv[1]), DataOptions()), DataOptions(), (3, 6, 6), "crop").fingerprint())
"""
START_METHODS = ["spawn", *(["fork"] if sys.platform == "linux" else [])]


@pytest.fixture
def data(tmp_path):
    return class_folders(tmp_path / "data", a=30, b=10)


def prepared(root, shape=SHAPE, **options):
    return prepare(folders.read(root, OPTIONS), OPTIONS, shape, "crop", **options)


def entries(cache):
    return sorted(path.name for path in cache.iterdir() if path.is_dir())


@pytest.fixture
def start(data):
    script = write(data.parent / "script.py", textwrap.dedent(SCRIPT))  # once, as a started process may be reading it
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return lambda *arguments: subprocess.Popen(
        [sys.executable, script, data, *arguments], stdout=subprocess.PIPE, text=True, env=environment
    )


def test_rows_are_what_prediction_would_read(data):
    result = prepared(data)
    assert (result.images.shape, result.images.dtype) == ((40, 6, 6, 3), np.uint8)
    for row, sample in enumerate(result.samples):
        np.testing.assert_array_equal(result.images[row], read_fitted(sample.path, SHAPE, "crop")[0])
    assert {tuple(entry["size"]) for entry in result.index} == {(8, 12)}
    assert Counter(result.samples[row].label for row in result.splits["val"]) == {0: 6, 1: 2}
    assert prepared(data, hold_out=False).splits.keys() == {"train"}


def test_a_warm_cache_decodes_nothing(data, monkeypatch):
    first = prepared(data)
    monkeypatch.setattr(decoding, "read_fitted", None)
    assert prepared(data).fingerprint() == first.fingerprint()


def test_nothing_is_written_among_the_data(data, cache):
    before = {path: path.stat().st_mtime_ns for path in [data, *data.rglob("*")]}
    prepared(data)
    assert {path: path.stat().st_mtime_ns for path in [data, *data.rglob("*")]} == before
    assert sys.platform == "win32" or cache.stat().st_mode & 0o077 == 0


def test_without_the_cache_nothing_stays_on_disk(data, cache, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(write(tmp_path / "temporary/mine", "").parent))
    result = prepared(data, cache=False)
    assert not cache.exists() and os.listdir(tmp_path / "temporary") == ["mine"]
    np.testing.assert_array_equal(result.images, prepared(data).images)


def test_a_replaced_image_is_noticed_and_the_old_entry_removed(data, cache):
    path = save(data / "a/00.bmp", np.zeros((6, 6, 3), np.uint8))
    first, stat = prepared(data).fingerprint(), path.stat()
    save(path, np.full((6, 6, 3), 9, np.uint8))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))  # the same size and time, as `cp -p` may leave
    second = prepared(data)
    assert (second.images[[sample.path for sample in second.samples].index(str(path))] == 9).all()
    assert second.fingerprint() != first
    assert len(entries(cache)) == 1


def test_swapped_folders_are_noticed_though_their_files_agree_in_size_and_times(tmp_path, monkeypatch):
    root = tmp_path / "data"
    for name, level in (("a", 10), ("b", 20)):
        save(root / name / "0.bmp", np.full((6, 6, 3), level, np.uint8))

    def unpacked_together(path):
        stat = os.stat(path)
        return SimpleNamespace(st_size=stat.st_size, st_ino=stat.st_ino, st_mtime_ns=0, st_ctime_ns=0)

    monkeypatch.setattr(cache_module, "os", SimpleNamespace(**vars(os) | {"stat": unpacked_together}))
    assert prepared(root, hold_out=False).images[:, 0, 0, 0].tolist() == [10, 20]
    for old, new in ("ac", "ba", "cb"):
        (root / old).rename(root / new)
    assert prepared(root, hold_out=False).images[:, 0, 0, 0].tolist() == [20, 10]


@pytest.mark.parametrize("deep", ["none", "added", "removed"])
def test_only_new_and_changed_files_are_decoded_again(data, cache, monkeypatch, deep):
    write(data / "a/2.png", "")
    if deep == "removed":
        save(data / "a/3.png", np.full((6, 6), 4095, np.uint16))
    prepared(data, skip_bad=True)
    (data / "a/1.png").unlink()
    save(data / "a/3.png", noise("changed", 5, 5, 3))
    save(data / "b/00.png", np.full((6, 6), 4095, np.uint16) if deep == "added" else noise("new", 5, 5, 3))
    read = []
    monkeypatch.setattr(decoding, "read_fitted", lambda path, *rest: read.append(path) or read_fitted(path, *rest))
    updated = prepared(data, skip_bad=True)
    assert sorted(read) == [str(data / name) for name in ("a/2.png", "a/3.png", "b/00.png")]
    anew = prepared(data, skip_bad=True, cache=False)
    assert (updated.fingerprint(), updated.images.dtype, len(entries(cache))) == (
        anew.fingerprint(),
        anew.images.dtype,
        1,
    )
    np.testing.assert_array_equal(updated.images, anew.images)
    assert json.dumps(updated.index) == json.dumps(anew.index)


def test_a_disk_with_room_for_one_entry_is_enough(data, cache, monkeypatch):
    size, usage = prepared(data).images.nbytes, shutil.disk_usage(data)

    def nearly_full(_):
        return usage._replace(free=size + 100 - sum(file.stat().st_size for file in cache.glob("*/images")))

    monkeypatch.setattr(shutil, "disk_usage", nearly_full)
    save(data / "a/0.png", np.full((6, 6, 3), 9, np.uint8))
    assert (prepared(data).images[0] == 9).all()


def test_the_fingerprint_survives_a_move_but_not_a_new_label(data, cache):
    first = prepared(data).fingerprint()
    moved = data.rename(data.with_name("moved"))
    os.utime(moved / "a/0.png")
    assert prepared(moved).fingerprint() == first
    assert len(entries(cache)) == 1  # the one for the folder that is gone has gone too
    (moved / "a/9.png").rename(moved / "b/-.png")
    assert prepared(moved).fingerprint() != first


def test_long_unused_entries_go_and_other_files_stay(data, cache):
    prepared(data)
    (old,) = entries(cache)
    write(cache / "mine/notes.txt", "kept")
    prepared(data, (3, 4, 4))
    assert old in entries(cache)
    for name in (old, "mine"):
        os.utime(cache / name, (0, time.time() - 15 * 24 * 3600))
    prepared(data, (3, 5, 5))
    assert old not in entries(cache) and "mine" in entries(cache)


@pytest.mark.parametrize("name", ["images", "index.json"])
def test_a_damaged_entry_is_rebuilt(data, cache, name):
    expected = np.array(prepared(data).images)
    (cache / entries(cache)[0] / name).write_bytes(b"x")
    np.testing.assert_array_equal(prepared(data).images, expected)


def test_bad_images_are_all_named_or_skipped(data):
    write(data / "a/1.png", "")
    write(data / "b/3.png", "text")
    message = refusal(prepared, data)
    assert "--skip-bad" in message and str(data / "a/1.png") in message and str(data / "b/3.png") in message
    result = prepared(data, skip_bad=True)
    assert sum(map(len, result.splits.values())) == 38
    np.testing.assert_array_equal(result.images[-1], read_fitted(result.samples[-1].path, SHAPE, "crop")[0])


def test_no_readable_image(tmp_path):
    write(tmp_path / "a/1.png", "")
    write(tmp_path / "b/1.png", "")
    assert "a whole split" in refusal(prepared, tmp_path, skip_bad=True)


def test_one_deep_image_makes_every_row_float(data):
    save(data / "b/5.png", np.full((6, 6), 4095, np.uint16))
    result = prepared(data)
    assert result.images.dtype == np.float32 and [n for n, each in enumerate(result.index) if "high_depth" in each] == [
        35
    ]
    for row, sample in enumerate(result.samples):
        np.testing.assert_array_equal(result.images[row], read_fitted(sample.path, SHAPE, "crop")[0])


def test_copies_stay_on_one_side(tmp_path):
    for index in range(40):
        save(tmp_path / "ab"[index // 20] / f"{index:02}.png", noise(str(index // 2), 6, 6, 3))
    assert set(Counter(row // 2 for row in prepared(tmp_path).splits["val"]).values()) == {2}


def test_an_entry_that_another_run_uses_is_left_alone(data, cache):
    in_use = prepared(data)
    (entry,) = entries(cache)
    moved = data.rename(data.with_name("moved"))
    prepared(moved)
    assert entry in entries(cache)
    del in_use
    prepared(moved)
    assert entry not in entries(cache)


def test_an_unusable_cache_folder_is_reported(data):
    assert "--cache" in refusal(prepared, data, cache=data / "a/0.png/cache")


@pytest.mark.parametrize("method", START_METHODS)
def test_processes_that_start_together_agree(start, data, cache, method):
    processes = [start(method) for _ in range(3)]
    fingerprints = {process.communicate(timeout=120)[0].split()[-1] for process in processes}
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert len(entries(cache)) == 1
    assert fingerprints == {prepared(data, cache=data.parent / "other").fingerprint()}


@pytest.mark.parametrize("method", START_METHODS)
def test_a_killed_build_leaves_no_worker_and_no_lock(start, data, cache, method):
    process = start(method, "hang")
    assert process.stdout.readline() == "decoding\n"
    process.kill()
    process.communicate(timeout=60)  # returns once every worker has let go of the pipe
    assert len(prepared(data).images) == 40
    assert len(entries(cache)) == 1


def test_a_file_that_failed_is_tried_again(data, monkeypatch):
    decode, unlucky = images.decode_image, (data / "a/0.png").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(
            images, "decode_image", lambda content, *rest, **more: decode(content * (content != unlucky), *rest)
        )
        assert len(prepared(data, skip_bad=True, hold_out=False).splits["train"]) == 39
    assert len(prepared(data, hold_out=False).splits["train"]) == 40


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_workers_leave_sigterm_to_their_parent_and_a_dead_one_is_an_error(monkeypatch):
    monkeypatch.setattr(workers, "MIN_FOR_PROCESSES", 1)
    assert list(workers.each(signal.raise_signal, [signal.SIGTERM] * 40, "")) == [None] * 40
    assert "died" in refusal(list, workers.each(signal.raise_signal, [signal.SIGKILL, *[signal.SIGTERM] * 99], ""))
