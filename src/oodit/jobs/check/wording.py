"""A check's headline, and the reasons for which a batch that passed is not all clear."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from scipy.special import bdtrc

from oodit.errors import counted, joined, without_warnings
from oodit.jobs.check.comparisons import percent
from oodit.model.model import Model
from oodit.model.profile.data_profile import Tally

#: Fewer inputs than this show only gross faults.
_SMALL_BATCH = 30
_MOST_NAMED = 3
_FAULTS = {
    "empty": "the batch is empty",
    "unreadable": "too many inputs cannot be read",
    "limit": "too many inputs are unknown or unreadable",
    "accuracy": "the accuracy has fallen",
    "unknown": "too many inputs are unusual",
    "classes": "the mix of classes has changed",
    "latent": "the inputs as a whole have shifted",
}
_NO_PROFILE = (
    "This model holds no profile of its data, so only its flags and unreadable inputs were "
    "counted. Fit it again to compare each column, the mix of classes and the latent too."
)


def cautions_on_model(model: Model, alpha: float, count: int) -> list[str]:
    """What keeps it from seeing a fault in so many inputs."""
    with without_warnings() as cautions:
        model.calibrator.reachable(alpha, "alpha")
    cautions += [_NO_PROFILE] * (not model.profile.latents)
    return cautions + ["So few inputs show only gross faults."] * (0 < count < _SMALL_BATCH)


def cautions_on_inputs(tally: Tally, chance: float, significance: float) -> list[str]:
    """For a batch that passed. Its tests allow for all that the known data leaves in doubt."""
    flagged, cautions = int(tally.flagged[0]), []
    is_many = flagged > 2 * chance * tally.readable
    if is_many and bdtrc(flagged - 1, tally.readable, chance) <= significance:
        cautions.append(
            f"{percent(flagged / tally.readable)} of the inputs are flagged, where chance gives "
            f"{percent(chance)}. The known data is too little, or varies too much, to be sure "
            "that this is a change. Look at the flags."
        )
    if tally.unreadable:
        cautions.append(f"{counted(tally.unreadable, 'input')} could not be read, or judged.")
    return cautions


def what_failed(findings: list[dict[str, Any]]) -> str:
    """A changed column comes before what it sets off."""
    tests = [each["test"] for each in findings]
    columns = list(_columns(findings))
    if len(more := columns[_MOST_NAMED:]) > 1:
        columns[_MOST_NAMED:] = [counted(len(more), "more column")]
    changed = [f"{joined(columns)} changed"] * bool(columns)
    gross = [_FAULTS[t] for t in ("empty", "unreadable", "limit", "accuracy") if t in tests]
    return ", and ".join(gross + changed) or _FAULTS[tests[0]]


def headline_of(found: dict[str, Any], groups: list[dict[str, Any]]) -> str:
    inputs, by = counted(found["n"], "input"), found["by"]
    if found["passed"]:
        passed = "Passed" if found["status"] == "ok" else "Passed with caution"
        if found["max_drop"] is not None:
            points = f"{found['max_drop']:g} points"
            return f"{passed}: no sure loss of over {points} of accuracy in {inputs}"
        change = "change that matters" if found["status"] == "ok" else "sure change"
        return f"{passed}: no {change} in {inputs}"
    if not (failed := [group for group in groups if not group["passed"]]):
        size = f" ({inputs} checked)" if found["n"] else ""
        return f"Failed: {what_failed(found['findings'])}{size}"
    day = found["first_changed"]
    first = next(group for group in failed if day in (None, group["name"]))
    where = f"{'' if day is None else ', first'} {_where(by, first['name'])}"
    everywhere = (each for part in (*failed, found) for each in part["findings"])
    others = _columns(everywhere).keys() - _columns(first["findings"]).keys()
    more = f", and {counted(len(others), 'other column')} {'later' if day else 'elsewhere'}"
    share = f"{len(failed):,} of {counted(len(groups), 'group')} failed"
    return f"Failed: {what_failed(first['findings'])}{where}{more * bool(others)} ({share})"


def finding_lines(found: dict[str, Any]) -> list[str]:
    """Each finding once: in the first group that has it, where it is not diluted by the rest."""
    groups, by = found["groups"] if found["by"] else [], found["by"]
    places = defaultdict(list)
    for group in groups:
        for each in group["findings"]:
            places[each["test"], each["name"]].append((group["name"], each["text"]))
    lines = []
    for (name, text), *others in places.values():
        more = f" and in {counted(len(others), 'more group')}" if others else ""
        lines.append(f"{text}, {_where(by, name)}{more}")
    rest = (each for each in found["findings"] if (each["test"], each["name"]) not in places)
    return lines + [each["text"] for each in rest]


def _where(by: str, name: str) -> str:
    return f"on {name}" if re.fullmatch(r"\d{4}-\d\d-\d\d", name) else f"where {by} is {name}"


def _columns(findings: Iterable[dict[str, Any]]) -> dict[str, None]:
    return dict.fromkeys(each["name"] for each in findings if each["test"] == "column")
