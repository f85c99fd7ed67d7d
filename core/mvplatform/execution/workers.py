"""Where seeds run: in this process, in processes on this machine, or on a Ray cluster."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable
from concurrent import futures
from dataclasses import dataclass
from functools import cache, partial
from typing import Protocol

import torch

from mvplatform.data.cache import Cache, caching, new_cache
from mvplatform.errors import RunError, UserError
from mvplatform.evaluation.plan import Plan, Planner
from mvplatform.evaluation.trial import Log, run_trial
from mvplatform.recipe.recipe import Recipe
from mvplatform.training.devices import pick_device, pick_devices

Files = dict[str, bytes]


class Workers(Protocol):
    """Runs seeds, and hands their files back to the driver, which alone writes them."""

    slots: int

    def submit(self, plan: Plan, seed: int, log: Log) -> futures.Future[Files]: ...

    def close(self) -> None: ...


@dataclass
class Inline:
    device: str
    cache: Cache | None
    slots: int = 1

    def submit(self, plan: Plan, seed: int, log: Log) -> futures.Future[Files]:
        future = futures.Future[Files]()
        try:
            with caching(self.cache):
                future.set_result(run_trial(plan, seed, pick_device(self.device), log).files())
        except Exception as error:
            future.set_exception(_detached(error))
        return future

    def close(self) -> None:
        pass


def _detached(error: Exception) -> Exception:
    """The error with its traceback as text, since the frames would keep the model and its data."""
    if not isinstance(error, UserError | RunError):
        error.add_note("".join(traceback.format_exception(error)))
    if isinstance(error, AttributeError):
        error.obj = None
    error.__cause__ = error.__context__ = None
    error = error.with_traceback(None)
    gc.collect()  # A model and its loop refer to each other.
    return error


class Processes:
    """One process a slot, so that a killed worker fails its own seed and no other.

    The cores are divided among the slots, and the GPUs are dealt out in turn.
    """

    def __init__(self, slots: int, device: str) -> None:
        self.slots = slots
        self._devices = [str(one) for one in pick_devices(device, slots)]
        self._threads = max(1, torch.get_num_threads() // slots)
        self._pools = [self._new_pool() for _ in range(slots)]
        self._busy: list[futures.Future[Files] | None] = [None] * slots

    def _new_pool(self) -> futures.ProcessPoolExecutor:
        context = multiprocessing.get_context("spawn")
        return futures.ProcessPoolExecutor(1, context, _start_worker, (self._threads,))

    def submit(self, plan: Plan, seed: int, log: Log) -> futures.Future[Files]:
        slot = next(at for at, job in enumerate(self._busy) if job is None or job.done())
        job = partial(_run_local, plan.recipe, plan.data.fingerprint, seed, self._devices[slot])
        try:
            future = self._pools[slot].submit(job)
        except futures.BrokenExecutor:
            self._pools[slot] = self._new_pool()
            future = self._pools[slot].submit(job)
        self._busy[slot] = future
        return future

    def close(self) -> None:
        for pool in self._pools:
            for process in list(pool._processes.values()):
                process.kill()
            pool.shutdown(cancel_futures=True)


def _start_worker(threads: int) -> None:
    from threadpoolctl import threadpool_limits

    def end_with_driver() -> None:
        driver = multiprocessing.parent_process()
        assert driver
        driver.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=end_with_driver, daemon=True).start()
    # The variable reaches libraries that load later; the calls reach those that are loaded.
    os.environ["OMP_NUM_THREADS"] = str(threads)
    threadpool_limits(threads)
    torch.set_num_threads(threads)


@cache
def _memory() -> tuple[Planner, Cache]:
    return Planner(), new_cache()


def _run_local(recipe: Recipe, fingerprint: str, seed: int, device: str) -> Files:
    def plan() -> Plan:
        loaded = _memory()[0](recipe)
        if loaded.data.fingerprint != fingerprint:
            raise RunError("The data changed while the run was under way.")
        return loaded

    return run_in_worker(plan, seed, device)


def run_in_worker(plan: Callable[[], Plan], seed: int, device: str) -> Files:
    try:
        with caching(_memory()[1]):
            return run_trial(plan(), seed, pick_device(device)).files()
    except (UserError, RunError):
        raise
    except Exception:
        # Not every exception survives the journey to the driver; its text does.
        raise RunError(traceback.format_exc()) from None
