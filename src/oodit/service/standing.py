"""The one verdict at the top of the page: on the traffic, on a watch's alerts, and on the model."""

from typing import Any

from oodit.errors import counted
from oodit.jobs.check.check import WindowedCheck
from oodit.jobs.check.wording import what_failed
from oodit.jobs.verdict import verdict_of
from oodit.jobs.watch.feed import DurableFeed

_ADAPTING = (
    "The inputs have moved away from those of the fit, so they are now judged by the recent ones. "
    "A new fit would see more."
)


def standing(
    check: WindowedCheck, problem: str | None, watch: DurableFeed | None
) -> dict[str, Any]:
    """The inputs since the last whole window count too, or a fault would wait for the next."""
    last, since = check.verdict, check.so_far()
    parts = {f"the latest {counted(since['n'], 'input')}": since} if since else {}
    if last:
        parts[
            f"the {'' if since else 'latest '}{last['n']:,} inputs{' before those' * bool(since)}"
        ] = last
    cautions = [f"In {span}: {each}" for span, part in parts.items() for each in part["cautions"]]
    failed = {span: part["findings"] for span, part in parts.items() if part["findings"]}
    findings = [f"In {span}, {each['text']}" for span, found in failed.items() for each in found]
    if failed:
        span, found = next(iter(failed.items()))
        headline = f"In {span}, {what_failed(found)}"
    elif last:
        headline = f"No sure change in the latest {last['n'] + check.waiting:,} inputs"
    else:
        headline = (
            f"No verdict yet: {check.waiting:,} of the {check.size:,} inputs for one have come"
        )
    has_faults = bool(failed)
    if watch is not None:
        if watch.monitor.baseline.reference is not None:  # that move has had its alert
            has_faults, cautions = False, [_ADAPTING, *cautions]
        if alerts := watch.store.still_open()[::-1]:
            headline = f"{counted(len(alerts), 'alert')} {'is' if len(alerts) == 1 else 'are'} open"
            has_faults, findings = True, [each["text"] for each in alerts] + findings
        else:
            headline = f"No alert is open. {headline}"
        if unsent := watch.store.backlog():
            cautions.append(f"The webhook or Alertmanager still lacks {counted(unsent, 'event')}.")
    if problem:
        cautions.append(f"The model file has changed, but the old model still serves. {problem}")
    verdict = verdict_of(has_faults, cautions, is_sure=last is not None)
    return verdict | {"headline": headline, "findings": findings}
