"""A build's estimates of whether contact helped, and what they mean in words."""

from dataclasses import dataclass
from typing import Any

from lakb.casework.contacts import contacts_key, read_contacts
from lakb.casework.users import Role
from lakb.queries.library import shipped_queries
from lakb.queries.snapshot import Snapshot
from lakb.text import counted

Row = dict[str, Any]

OUTCOMES = {
    "returned": "Came back within two weeks",
    "submitted": "Handed in the next work",
    "passed": "Passed",
}
DESIGNS = {"lottery": "By lottery", "like-with-like": "Like with like"}
LIMITS = {
    "lottery": (
        "Students who won a place on the worklist are compared with those who lost in the same draw, whoever was "
        "then contacted. Only chance sets the two apart, so this shows cause. It holds for students near the "
        "cut-off, and says nothing of those at the top of a ranking, who are spared the draw. The two weeks are "
        "counted from the draw, so a late contact has less of them in which to show."
    ),
    "like-with-like": (
        "Each student who was tried for the first time is compared with others in the same run who had a like "
        "rank and priority on that day, and had not been tried yet. This cannot prove cause: whatever else made "
        "staff choose one student before another, such as an illness that they knew of, stays in the figure. Only "
        "a lottery removes that."
    ),
}
UNITS = (
    "A figure is the rise in percentage points for a student who was reached, with its 95% interval. The "
    "contacted are never compared with the rest of the class: staff contact those most likely to fail, so that "
    "would show harm where there is none."
)
BY_KIND = (
    "The figures by kind of action are further looks at the same students. One such interval in twenty excludes "
    "zero by chance, so take one that stands alone as a question and not as a finding."
)


@dataclass(frozen=True)
class EffectReport:
    effects: list[Row]
    """The rows of the `effects` query for one run or for all together, each with its `verdict` in words."""
    uptake: Row | None
    runs: list[Row]
    """The uptake of each run that has had a worklist or a contact."""
    notes: list[str]


def effect_report(snapshot: Snapshot, run: str | None) -> EffectReport:
    """Whether contact helped.

    Args:
        snapshot: The build.
        run: Only this run. The default is all runs together.
    """
    run, queries = run and snapshot.run_id(run), shipped_queries("named")
    effects = [
        row | {"verdict": verdict(row)} for row in snapshot.rows(queries["effects"]) if row["run"] == run
    ]
    uptakes = {row["run"]: row for row in snapshot.rows(queries["uptake"])}
    note = _note(snapshot, run, bool(effects), run in uptakes)
    return EffectReport(
        effects, uptakes.get(run), [row for name, row in uptakes.items() if name], [note] if note else []
    )


def how_to_read(effects: list[Row]) -> str | None:
    """What the figures in rows of the `effects` query mean, if there are any."""
    if all(row["estimate"] is None for row in effects):
        return None
    return f"{UNITS} {BY_KIND}" if any(row["action"] for row in effects) else UNITS


def verdict(effect: Row) -> str:
    """What a row of the `effects` query shows, and the smallest effect that it could have shown."""
    if effect["reason"]:
        found = f"No figure. {effect['reason']}"
    elif effect["low"] <= 0 <= effect["high"]:
        found = "No detectable effect."
    elif effect["design"] == "lottery":
        found = "Contact helped." if effect["low"] > 0 else "Contact did harm."
    else:
        found = f"Those contacted did {'better' if effect['low'] > 0 else 'worse'} than others like them."
    if effect["detectable"] is not None:
        found += f" An effect under {counted(max(round(100 * effect['detectable']), 1), 'point')} could well be missed."
    if effect["design"] == "lottery" and effect["difference"] is not None:
        drawn = interval(effect["difference"], effect["difference_low"], effect["difference_high"])
        found += f" Winning a place, whether or not contact followed: {drawn}."
    return found


def interval(estimate: float | None, low: float, high: float) -> str:
    """A difference of shares and its limits, in percentage points. Empty if there is no `estimate`."""
    return (
        "" if estimate is None else f"{100 * estimate:+z.1f} points ({100 * low:+z.1f} to {100 * high:+z.1f})"
    )


def uptake_text(uptake: Row) -> str:
    """A row of the `uptake` query as sentences."""
    text = f"Worklists suggested {counted(uptake['suggested'], 'student')}."
    for step, wait in (("tried", "days_to_try"), ("reached", "days_to_reach")):
        days = uptake[wait]
        soon = "" if days is None else f", after a median of {days:g} day{'s' * (days != 1)}"
        text += f" Staff {step} {uptake[step]:,}{soon}."
    if others := uptake["tried_unprompted"]:
        text += f" They also tried {others:,} whom no worklist had yet suggested."
    return text


def _note(snapshot: Snapshot, run: str | None, has_effects: bool, has_uptake: bool) -> str | None:
    """Why the report is empty or out of date, if it is."""
    if snapshot.casework is None:
        return None if has_effects else "Contacts are private, so this copy lacks their effects."
    with snapshot.casework.reading() as database:
        contacts = read_contacts(database)
    built_with = snapshot.manifest.get("contacts", contacts_key([]))
    # Only someone who sees the whole log can tell that it has changed.
    if snapshot.allows(Role.ANALYST) and contacts_key(contacts) != built_with:
        return "The log of contacts has changed since the last build. Run `lakb build` to count it as it is."
    if has_effects:
        return None
    if not any(run in (None, contact.run) for contact in contacts):
        return f"No contacts have been logged{f' in {run}' if run else ''}, so there is nothing to compare."
    if not has_uptake:
        return "This build counted none of the contacts. Run `lakb build`, with sources that hold their runs."
    return (
        "No contact can be compared, since none came within two weeks after a build that ranked the student. "
        "To rank an earlier day, build with --as-of that day, and then build as of today again."
    )
