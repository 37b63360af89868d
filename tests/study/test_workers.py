import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import Future
from functools import partial
from threading import Timer

import psutil
import pytest

from gazelab.core.errors import InputError
from gazelab.study import run_study, workers
from gazelab.study.workers import Processes

pytestmark = pytest.mark.slow


def tables_in(folder):
    return {f.name: f.read_bytes() for f in folder.glob("*.csv") if f.name != "status.csv"}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


@pytest.fixture(scope="module")
def serial(made_study, tmp_path_factory):
    run_study(made_study, out := tmp_path_factory.mktemp("serial"), jobs=1)
    tables = tables_in(out)
    assert len(tables) == 9
    return tables


def test_a_process_that_dies_fails_its_task_alone():
    processes = Processes()
    try:
        assert "died twice" in processes.run(partial(os._exit, 3))
        assert processes.run(partial(print, "no reply")) is None
        assert processes.run(partial(os.getenv, "POLARS_MAX_THREADS")) == "1"
    finally:
        processes.stop()


def test_a_daemon_may_start_them_as_a_dask_worker_does(monkeypatch):
    monkeypatch.setitem(multiprocessing.current_process()._config, "daemon", True)
    processes = Processes()
    assert processes.run(partial(os.getenv, "OMP_NUM_THREADS")) == "1"
    processes.stop()


def test_stopping_ends_a_task_in_mid_work():
    processes = Processes()
    assert processes.run(partial(os.getenv, "OMP_NUM_THREADS")) == "1"
    Timer(0.2, processes.stop).start()
    began = time.monotonic()
    assert processes.run(partial(time.sleep, 100)) is not None
    assert time.monotonic() - began < 50


def test_a_killed_run_resumes_and_leaves_no_process(made_study, serial, tmp_path):
    command = [sys.executable, "-m", "gazelab", "run", made_study, "-o", tmp_path, "--jobs", "1"]
    with subprocess.Popen(command) as process:
        wait_for(lambda: len(list(tmp_path.glob(".*/*-analysis.zip"))) >= 2)
        children = psutil.Process(process.pid).children()
        process.kill()
    wait_for(lambda: not any(map(is_alive, children)))
    for folder in (".gazelab-cache", "", "recordings/day1", "figures", ".gazelab-records/figures"):
        (tmp_path / folder).mkdir(parents=True, exist_ok=True)
        (tmp_path / folder / ".partial-0.html").write_text("half")
    run = run_study(made_study, tmp_path, jobs=1)
    assert run.status["status"].to_list()[:2] == ["cached", "cached"]
    assert tables_in(tmp_path) == serial
    assert not list(tmp_path.rglob(".partial*"))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_cluster_that_loses_a_worker_gives_the_serial_tables(made_study, serial, tmp_path):
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, protocol="tcp://", **loopback) as cluster:
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address]
        command += ["--nthreads=1", "--no-nanny", "--no-dashboard", "--host=127.0.0.1"]
        command += ["--dashboard-address=127.0.0.1:0"]
        processes = [subprocess.Popen(command) for _ in range(2)]
        interrupted = []

        def kill_a_busy_one(done, _):
            busy = [w for w in cluster.scheduler.workers.values() if w.processing]
            if busy and not interrupted:
                interrupted.append(done)
                psutil.Process(busy[0].pid).kill()

        try:
            wait_for(lambda: len(cluster.scheduler.workers) == 2)
            run = run_study(
                made_study, tmp_path, scheduler=cluster.scheduler_address, progress=kill_a_busy_one
            )
            assert [process.poll() for process in processes].count(-9) == 1
        finally:
            for process in processes:
                process.kill()
                process.wait()
    assert interrupted[0] < 6
    assert run.status["status"].to_list() == ["done"] * 6
    assert tables_in(tmp_path) == serial


def test_an_absent_scheduler_is_named(made_study, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_S", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            run_study(made_study, tmp_path, scheduler=address)


def test_ctrl_c_ends_the_wait_for_a_step_at_once():
    step = Future()
    timers = [Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)), Timer(30, step.set_result, [None])]
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.siginterrupt(signal.SIGINT, False)  # As importing Polars leaves it.
    try:
        for timer in timers:
            timer.start()
        with pytest.raises(KeyboardInterrupt):
            list(workers.as_finished([step]))
        assert not step.done()
    finally:
        timers[1].cancel()
        signal.signal(signal.SIGINT, handler)
