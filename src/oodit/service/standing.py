"""The one verdict at the top of the page: on the traffic, on a watch's alerts, and on the model."""

from collections.abc import Sequence
from typing import Any

from oodit.errors import counted
from oodit.jobs.check.check import WindowedCheck
from oodit.jobs.check.wording import what_failed
from oodit.jobs.verdict import verdict_of
from oodit.jobs.watch.feed import DurableFeed

_ADAPTING = "The inputs are now judged by the recent ones, and a new fit would see more."


def standing(
    check: WindowedCheck, notices: Sequence[str], problem: str | None, watch: DurableFeed | None
) -> dict[str, Any]:
    """`problem` is why the model file is not the model in use."""
    headline, findings, cautions = _on_traffic(check)
    has_faults, cautions = bool(findings), [*cautions, *notices]
    if watch is not None:
        if watch.monitor.baseline.reference is not None:  # that move has had its alert
            has_faults, cautions = False, [_ADAPTING, *notices]
            headline = "The inputs have changed since the fit"
        if alerts := watch.store.still_open()[::-1]:
            headline = f"{counted(len(alerts), 'alert')} {'is' if len(alerts) == 1 else 'are'} open"
            has_faults, findings = True, [each["text"] for each in alerts] + findings
        else:
            headline = f"No alert is open. {headline}"
        if unsent := watch.store.backlog():
            cautions.append(f"The webhook or Alertmanager still lacks {counted(unsent, 'event')}.")
    if problem:
        cautions.append(f"The model file has changed, but the old model still serves. {problem}")
    verdict = verdict_of(has_faults, cautions, is_sure=check.verdict is not None)
    is_idle = not (check.windows or check.waiting or findings or cautions)
    return verdict | {"headline": headline, "findings": findings, "is_idle": is_idle}


def _on_traffic(check: WindowedCheck) -> tuple[str, list[str], list[str]]:
    """The inputs since the last whole window count too, or a fault would wait for the next."""
    last, since = check.verdict, check.so_far()
    parts = {f"the latest {counted(since['n'], 'input')}": since} if since else {}
    if last:
        parts[f"{last['n']:,} earlier ones" if since else f"the latest {last['n']:,} inputs"] = last
    cautions = [f"In {span}: {each}" for span, part in parts.items() for each in part["cautions"]]
    total = sum(part["n"] for part in parts.values())
    if failed := [part for part in parts.values() if part["findings"]]:
        found, count = failed[0]["findings"], failed[0]["n"]
        span = f"the latest {counted(count, 'input')}"
        if since and failed[0] is last:
            span = f"{count:,} of the latest {total:,} inputs"
        return f"In {span}, {what_failed(found)}", [each["text"] for each in found], cautions
    if last:
        return f"No sure change in the latest {total:,} inputs", [], cautions
    so_far = f"Only {counted(total, 'input')}" if total else "No input"
    needed = f"and a verdict on the traffic takes {check.size:,}"
    return f"{so_far} {'have' if total > 1 else 'has'} come to this model, {needed}", [], cautions
