"""Dask workers that spill, retire and die in the middle of a fit."""

import logging
import os
import pickle
import signal
import sys
from contextlib import contextmanager

import equiclust as ec
import polars as pl
import pytest
from equiclust._data.reader import Reader
from equiclust._engine import dask_driver, dask_worker
from equiclust._engine.dask_worker import Requests
from large_tables import MESSY, PLAIN, assert_same, two_workers
from oracles import normal

SOURCE = [piece.lazy() for piece in MESSY.iter_slices(6000)]
COLUMNS = {"id": "name", "sample_weight": "w"}

# Each method, disturbed after this share of its passes.
MOMENTS = [
    pytest.param(method, share, id=f"{method.__name__}-{share}")
    for method, share in [
        (ec.KMedoids, 0.0),
        (ec.FuzzyCMeans, 0.4),
        (ec.NashKMeans, 0.8),
        (ec.KMaxoids, 1.0),
    ]
]


def model_of(method):
    """With few passes, since each takes Dask some time."""
    quick = {ec.FuzzyCMeans: {"tol": 1e-2}, ec.KMedoids: {"n_init": 1}, ec.KMaxoids: {"n_init": 1}}
    return method(3, scale="standard", **quick.get(method, {}))


@contextmanager
def after_each_pass(action):
    """Calls `action` with the number of passes so far, and gives the list of those numbers."""
    logger, passes = logging.getLogger("equiclust"), []

    def hook(_record):
        passes.append(len(passes) + 1)
        action(passes[-1])
        return False

    level = logger.level
    logger.setLevel(logging.DEBUG)
    logger.addFilter(hook)
    try:
        yield passes
    finally:
        logger.removeFilter(hook)
        logger.setLevel(level)


@pytest.fixture
def replayed(monkeypatch):
    """Gets each run of old requests that is sent to a partition."""
    runs, read_run = [], dask_driver.ByteLog.read_run

    def watch(*arguments):
        runs.append(read_run(*arguments))
        return runs[-1]

    monkeypatch.setattr(dask_driver.ByteLog, "read_run", watch)
    return runs


@pytest.fixture
def expendable():
    """A client whose workers no other test needs."""
    with two_workers() as client:
        yield client


def fullest_worker(client):
    return max(client.has_what().items(), key=lambda item: len(item[1]))[0]


def kill_fullest_worker(client):
    victim = fullest_worker(client)
    os.kill(client.run(os.getpid, workers=[victim])[victim], signal.SIGKILL)


def fit_disturbed(client, method, share, disturb):
    """Checks the model, and tells whether any pass came after the disturbance."""
    with after_each_pass(lambda _: None) as passes:
        model_of(method).fit([MESSY], client=client, **COLUMNS)
    moment = max(1, round(share * len(passes)))
    with after_each_pass(lambda number: number == moment and disturb(client)) as passes:
        model = model_of(method).fit(SOURCE, client=client, **COLUMNS)
    assert moment in passes
    assert_same(model, model_of(method).fit(MESSY, **COLUMNS))
    return moment < len(passes)


def spill_everything(dask_worker):
    count = len(dask_worker.data.fast)
    while dask_worker.data.fast:
        dask_worker.data.evict()
    return count


def test_workers_that_spill_after_every_pass_replay_nothing(client, replayed, method):
    spilled = []
    with after_each_pass(lambda _: spilled.append(sum(client.run(spill_everything).values()))):
        model = model_of(method).fit(SOURCE, client=client, **COLUMNS)
    assert min(spilled) >= len(SOURCE)
    assert replayed == []
    assert_same(model, model_of(method).fit(MESSY, **COLUMNS))


def set_memory_target(target, dask_worker):
    before, dask_worker.data.n = dask_worker.data.n, target
    dask_worker.data.fast.n = target
    return before


def test_partitions_too_large_for_a_worker_s_memory_replay_nothing(client, replayed):
    before = max(client.run(set_memory_target, 100_000).values())
    on_disk = []

    def count_spilled(_):
        on_disk.append(sum(client.run(lambda dask_worker: len(dask_worker.data.slow)).values()))

    try:
        with after_each_pass(count_spilled):
            model = model_of(ec.KMaxoids).fit(SOURCE, client=client, **COLUMNS)
    finally:
        client.run(set_memory_target, before)
    assert min(on_disk) >= len(SOURCE)
    assert replayed == []
    assert_same(model, model_of(ec.KMaxoids).fit(MESSY, **COLUMNS))


@pytest.mark.parametrize(("method", "share"), MOMENTS)
def test_a_retired_worker_hands_over_its_state(expendable, replayed, method, share):
    def retire(client):
        assert client.retire_workers([fullest_worker(client)])

    fit_disturbed(expendable, method, share, retire)
    assert replayed == []


@pytest.mark.parametrize(("method", "share"), MOMENTS)
def test_killing_a_worker_loses_nothing(expendable, replayed, monkeypatch, method, share):
    monkeypatch.setattr(dask_driver, "_REPLAY_BYTES", 500)
    passes_followed = fit_disturbed(expendable, method, share, kill_fullest_worker)
    assert bool(replayed) == passes_followed
    assert all(len(run) == 1 or sum(map(len, run)) <= 1000 for run in replayed)


@pytest.mark.parametrize(("width", "scale"), [(3, None), (64, "unit")])
def test_killing_a_worker_loses_nothing_with_many_clusters(expendable, replayed, width, scale):
    table = pl.DataFrame(normal(1500, width))
    model = ec.NashKMeans(300, scale=scale)
    with after_each_pass(lambda _: None) as passes:
        model.fit([table], client=expendable)
    # Late, so that the candidate lists are among what is lost.
    moment = len(passes) - 5
    with after_each_pass(lambda number: number == moment and kill_fullest_worker(expendable)):
        model.fit(list(table.iter_slices(400)), client=expendable)
    assert replayed
    assert_same(model, ec.NashKMeans(300, scale=scale).fit(table))


def test_a_partition_that_comes_back_with_other_rows_is_refused(expendable, tmp_path):
    path = tmp_path / "rows.csv"
    PLAIN.write_csv(path)

    def reorder_and_kill(number):
        if number == 2:
            PLAIN.reverse().write_csv(path)
            kill_fullest_worker(expendable)

    with after_each_pass(reorder_and_kill), pytest.raises(ValueError, match="had other rows"):
        ec.KMedoids(3).fit([pl.scan_csv(path)], client=expendable)


def test_few_answers_wait_on_the_workers(client, monkeypatch):
    source, waiting, fetch = list(PLAIN[:300].iter_slices(10)), [], dask_driver._Transport._fetch

    def count_answers(dask_scheduler):
        wanted = (task for task in dask_scheduler.tasks.values() if task.who_wants)
        return sum("equiclust_serve" in str(task.key) for task in wanted)

    def watch(transport, finished):
        waiting.append(client.run_on_scheduler(count_answers))
        return fetch(transport, finished)

    monkeypatch.setattr(dask_driver._Transport, "_fetch", watch)
    model = ec.KMedoids(2, n_init=1).fit(source, client=client)
    # The scheduler hears a little later of those that have just been fetched.
    assert 0 < max(waiting) <= 3 * 2 * dask_driver._TASKS_PER_THREAD < len(source)
    assert_same(model, ec.KMedoids(2, n_init=1).fit(PLAIN[:300]))


@pytest.fixture(scope="module")
def recording(client):
    """A fit of one partition: its place, its requests and its answers."""
    requests, answers, places, call = [], [], [], dask_driver._Transport.__call__

    def record(transport, request):
        places.append(transport._partitions[0].place)
        requests.append(request)
        answers.extend(call(transport, request))
        return answers[-1:]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dask_driver._Transport, "__call__", record)
        ec.NashKMeans(8, n_threads=1).fit([PLAIN], client=client)
    return places[0], requests, answers


def loaded():
    return dask_worker.Partition(PLAIN, dask_worker.Opaque((Reader(), False)))


def test_a_copy_from_any_moment_goes_on_from_there(recording):
    place, requests, answers = recording
    partition, last = loaded(), len(requests) - 1
    for number, request in enumerate(requests[:-1]):
        stale = pickle.loads(pickle.dumps(partition))
        assert stale.serve(place, Requests(last, requests[last:], last)) == number
        assert stale.serve(place, Requests(number, requests[number:], last)) == answers[last]
        assert partition.serve(place, Requests(number, [request], number)) == answers[number]


def test_a_lost_answer_is_worked_out_again(recording):
    place, requests, answers = recording
    partition, last = loaded(), len(requests) - 2
    assert partition.serve(place, Requests(0, requests, last)) == answers[last]
    assert partition.serve(place, Requests(last, requests[last:], last)) == 0
    assert partition.serve(place, Requests(0, requests, last)) == answers[last]


def test_a_partition_s_size_counts_its_state(recording):
    place, requests, _ = recording
    partition = loaded()
    assert sys.getsizeof(partition) == pytest.approx(len(PLAIN) * 5 * 8, rel=0.01)
    partition.serve(place, Requests(0, requests, len(requests) - 1))
    assert sys.getsizeof(partition) >= len(PLAIN) * (5 * 8 + 5 * 4 + 29)
