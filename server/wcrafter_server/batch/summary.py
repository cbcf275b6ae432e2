"""How a batch ends: summary.json, a contact sheet and a few lines."""

from collections import Counter
from pathlib import Path
from typing import Any

from wcrafter_addon.core.base.errors import EXPECTED, describe
from wcrafter_addon.core.base.files import write_document

from ..base.console import say
from .plan import BatchPlan
from .runners import Outcome
from .sheet import write_sheet

VERSION = 1
SUMMARY = "summary.json"
SHEET = "contact-sheet.jpg"
_MAX_FAILURES_SHOWN = 20
_SUMMARISED = ("engine", "engine_reason", "frames", "set_aside", "unlabelled", "warnings", "manifest")


def outcome_line(outcome: Outcome) -> str:
    if outcome["state"] != "done":
        return f"FAILED. {outcome['error']}"
    aside = len(outcome["result"]["set_aside"])
    return f"done on the {outcome['result']['engine']} engine{f', {aside} set aside' if aside else ''}"


def write_summary(plan: BatchPlan, outcomes: dict[str, Outcome]) -> bool:
    """True if no take failed."""
    takes = {task.title: _entry(outcomes[task.title]) for shot in plan.tasks for task in shot}
    states = Counter(take["state"] for take in takes.values())
    there = [take for take in takes.values() if take["state"] != "failed"]
    totals = {
        **{state: states[state] for state in ("rendered", "kept", "failed")},
        "frames": sum(take["frames"] for take in there),
        "set_aside": sum(len(take["set_aside"]) for take in there),
        "unlabelled": sum(take["unlabelled"] for take in there),
        "with_warnings": sum(bool(take["warnings"]) for take in there),
    }
    print("Takes: {rendered} rendered, {kept} there already, {failed} failed.".format(**totals))
    print(
        "Frames: {frames}, of which {set_aside} set aside for drift, {unlabelled} missing labels.".format(
            **totals
        )
    )
    for (engine, reason), count in Counter((t["engine"], t["engine_reason"]) for t in there).most_common(5):
        print(f"Engine: {engine} for {count} ({reason.rstrip('.')}).")
    failures = Counter(take["error"] for take in takes.values() if take["state"] == "failed")
    for error, count in failures.most_common(_MAX_FAILURES_SHOWN):
        title = next(title for title, take in takes.items() if take.get("error") == error)
        print(f"Failed: {title}{f' and {count - 1} more' if count > 1 else ''}: {error}")
    write_document(plan.output / SUMMARY, VERSION, {**totals, "takes": takes})
    print(f"Summary: {plan.output / SUMMARY} ({totals['with_warnings']} takes have warnings)")
    if there:
        _write_sheet(plan, outcomes, plan.output / SHEET)
    return not failures


def _write_sheet(plan: BatchPlan, outcomes: dict[str, Outcome], path: Path) -> None:
    try:
        write_sheet(
            plan, {title: each["result"] for title, each in outcomes.items() if "result" in each}, path
        )
        print(f"Contact sheet: {path}")
    except EXPECTED as error:
        say(f"Warning: there is no new contact sheet. {describe(error)}")


def _entry(outcome: Outcome) -> dict[str, Any]:
    if outcome["state"] != "done":
        return {"state": "failed", **{key: outcome[key] for key in ("error", "code", "fields")}}
    record = outcome["result"]
    return {"state": "kept" if record["kept"] else "rendered", **{key: record[key] for key in _SUMMARISED}}
