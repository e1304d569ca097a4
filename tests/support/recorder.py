"""Processes that all record at once: `python -m tests.support.recorder WORKERS RUNS` prints their exit codes."""

import multiprocessing
import sys

import dq.store.migrate  # noqa: F401  # imported before the start, so that the workers really meet
from dq.service.record import record
from tests.support.store import holding, task


def work(start, worker, runs):
    start.wait()
    for day in range(runs):
        record(holding({"payments.c0": [1, 2]}, day=day), task(day, map_index=worker))
        record(holding({"payments.c0": [1]}, day=day + worker / 100), task(day, task_id="same for all"))


if __name__ == "__main__":
    workers, runs = map(int, sys.argv[1:])
    # Forked, so that the imports are paid for once.
    forking = multiprocessing.get_context("fork")
    start = forking.Barrier(workers)
    processes = [forking.Process(target=work, args=(start, worker, runs)) for worker in range(workers)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
        print(process.exitcode)
