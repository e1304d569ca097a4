"""After the verdict: flag anomalies, store the run, send its metrics, and alert. None of it may fail the run."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from dq.core import options, settings
from dq.core.errors import DqError
from dq.core.isolation import is_isolated
from dq.core.report import Report
from dq.core.run import RunContext
from dq.core.secrets import redact
from dq.core.sensitive import not_masking
from dq.metrics.baselines import find_anomalies, still_learning
from dq.service import metrics
from dq.service.backfills import judge_waiting_days
from dq.service.incidents.muted_runs import mutes_of, with_mutes
from dq.store import retention, spool
from dq.store.engines import StoreRefused, StoreUnavailable
from dq.store.history import earlier_runs
from dq.store.identity import stable_id
from dq.store.saving import save

log = logging.getLogger(__name__)

_MAX_SPOOLED_IN_A_TASK = 100


@not_masking()
def record(report: Report, run: RunContext) -> Report:
    """The report with its anomalies, and with the id that it is stored under."""
    if is_isolated():
        return report
    report = replace(report, id=stable_id(report, run))
    try:
        report = with_mutes(report, mutes_of(report.contract_id))
        # Those that waited go first, so that this run is compared with them.
        record_spooled(_MAX_SPOOLED_IN_A_TASK)
        report, learning = _compared(report, run)
        if learning:
            log.info("Anomalies of %s: %s.", report.contract, learning)
        save(report, run, learning)
    except Exception as error:
        _keep_for_later(report, run, error)
    else:
        with _logged("The backfilled runs were not compared with each other"):
            report = judge_waiting_days(report, run)
        with _logged("Old results were not pruned"):
            if days := settings.get(options.RESULTS_RETENTION_DAYS):
                retention.prune_if_due(days)
    with _logged("The metrics were not sent"):
        metrics.emit(report, run)
    with _logged("The alert was not sent"):
        from dq.alerts.outbox import alert

        alert(report, run)
    return report


def record_spooled(max_reports: int | None = None) -> int:
    """Stores the reports that waited on this machine, and returns how many. Two workers at once store each once."""
    stored = 0
    for path in spool.waiting()[:max_reports]:
        try:
            report, run = spool.read(path)
            report, learning = _compared(report, run)
            stored += save(report, run, learning)
            judge_waiting_days(report, run)
            path.unlink(missing_ok=True)
        except (StoreUnavailable, StoreRefused):
            raise
        except FileNotFoundError:
            continue
        except Exception as error:
            _set_aside(path, error)
    return stored


def _compared(report: Report, run: RunContext) -> tuple[Report, str | None]:
    """The report with its anomalies, and the reason if its history is too short to find any."""
    history = earlier_runs(report, run)
    return replace(report, anomalies=find_anomalies(report, history)), still_learning(history)


def _keep_for_later(report: Report, run: RunContext, error: Exception) -> None:
    with _logged(f"The results of {report.contract} are lost. {_cause(error)} They could not be kept on disk either"):
        path = spool.keep(report, run)
        level = logging.WARNING if isinstance(error, StoreUnavailable) else logging.ERROR
        later = "and will be recorded by the next run on this machine, or by `dq store migrate`"
        log.log(level, "%s The results of %s are kept in %s, %s.", _cause(error), report.contract, path, later)


def _set_aside(path: Path, error: Exception) -> None:
    """A file that can never be stored must not block those behind it."""
    with _logged(f"{path} could not be recorded or set aside"):
        aside = path.replace(path.with_suffix(".refused"))
        log.error("A waiting report could not be recorded, and is now %s. %s", aside, _cause(error))


@contextmanager
def _logged(consequence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.error("%s: %s", consequence, _cause(error))


def _cause(error: Exception) -> str:
    text = str(error) if isinstance(error, DqError) else f"{type(error).__name__}: {error}"
    return redact(text).rstrip(".") + "."
