"""Asks a judge about every case."""

import asyncio
import logging
from collections.abc import Callable, Sequence

from goalkit.core.verification import VerifierError
from goalkit.drivers.aio import call_async
from goalkit.intake.answers import verdict_of
from goalkit.verifiers.asking import NoAnswer
from goalkit.verifiers.evaluation.cases import LabelledCase
from goalkit.verifiers.evaluation.scores import CaseResult
from goalkit.verifiers.model import COPIED_WARNING, log
from goalkit.verifiers.sync_or_async import Callee

_FAILURES_BEFORE_GIVING_UP = 3


async def measure(
    judge: Callee, cases: Sequence[LabelledCase], *, jobs: int, on_progress: Callable[[int], None]
) -> list[CaseResult]:
    """The judge's results, in the order of the cases. `on_progress` is given the number of cases done so far.

    Raises `VerifierError` if the first few requests all fail, since a wrong key or address says nothing of a judge.
    """
    results: dict[int, CaseResult] = {}
    waiting = enumerate(cases)
    failed_requests = 0

    async def work() -> None:
        nonlocal failed_requests
        for index, case in waiting:
            try:
                verdict = verdict_of(await call_async(judge, case.request))
                results[index] = CaseResult(case, verdict.accepted, verdict.reason, verdict.usage)
            except VerifierError as error:
                results[index] = CaseResult(case, None, str(error), error.usage)
                failed_requests += not error.tokens and not isinstance(error.__cause__, NoAnswer)
                if failed_requests == len(results) == min(_FAILURES_BEFORE_GIVING_UP, len(cases)):
                    raise VerifierError(f"The judge never replied, so nothing was measured. {error}") from error
            on_progress(len(results))

    log.addFilter(_is_not_about_copying)  # the results are counted instead, for one warning in all
    workers = [asyncio.create_task(work()) for _ in range(min(jobs, len(cases)))]
    try:
        await asyncio.gather(*workers)
    finally:
        log.removeFilter(_is_not_about_copying)
        for worker in workers:
            worker.cancel()
    return [results[index] for index in range(len(cases))]


def _is_not_about_copying(record: logging.LogRecord) -> bool:
    return record.msg != COPIED_WARNING
