"""Copies of ALFWorld games in other words, to show whether an agent leans on the stock ones.

    python -m reflexgrad_benchmarks.tools.reword DATA_DIR OUT_DIR --wording near

Rules, rooms and names stay as they are. Verbs, feedback and task sentences change.
"""

import json
import re
from enum import StrEnum
from pathlib import Path

import typer


class Wording(StrEnum):
    NEAR = "near"
    FAR = "far"


# Each row is the stock text, then its near and its far wording.
COMMANDS = [
    ("go to [", "walk to [", "approach ["),
    ("open {r}", "unlatch {r}", "pull {r} open"),
    ("close {r}", "shut {r}", "push {r} shut"),
    ("take {o} from {r}", "grab {o} from {r}", "lift {o} out of {r}"),
    ("move {o} to {r}", "place {o} on {r}", "deposit {o} at {r}"),
    ("put {o} in/on {r}", "place {o} on {r}", "deposit {o} at {r}"),
    ("examine {", "inspect {", "study {"),
    ("use {o}", "switch on {o}", "activate {o}"),
    ("heat {o} with {r}", "warm {o} using {r}", "cook {o} in {r}"),
    ("clean {o} with {r}", "wash {o} using {r}", "rinse {o} under {r}"),
    ("cool {o} with {r}", "chill {o} using {r}", "refrigerate {o} inside {r}"),
    ("slice {co} with {ko}", "cut {co} using {ko}", "chop {co} by {ko}"),
    ("inventory", "belongings", "pockets"),
    ("look", "survey", "glance"),
]
FEEDBACK = [
    ("You arrive at {r.name}.", "You reach the {r.name}.", "A few steps later you stop."),
    ("You open the {r.name}.", "The {r.name} swings wide.", "It gives way."),
    ("You close the {r.name}.", "The {r.name} clicks shut.", "That is sealed again."),
    ("The {r.name} is closed.", "The {r.name} is shut.", "You cannot see into the {r.name}."),
    ("The {r.name} is open. In it, you see", "Inside the {r.name} lies", "The {r.name} reveals"),
    ("On the {r.name}, you see", "The {r.name} holds", "Resting by the {r.name}:"),
    ("You pick up the {o.name} from the {r.name}.", "You now hold the {o.name}.", "Got it."),
    ("You move the {o.name} to the {r.name}.", "The {o.name} is set down.", "Done."),
    ("You heat the {o.name} using the {r.name}.", "The {o.name} is warm now.", "Steam rises."),
    ("You clean the {o.name} using the {r.name}.", "The {o.name} gleams.", "Water runs."),
    ("You cool the {o.name} using the {r.name}.", "The {o.name} is cold now.", "Frost forms."),
    ("You turn on the {o.name}.", "The {o.name} lights up.", "Click."),
]
TASKS = [
    (r"put a hot (\w+) in (\w+)", r"bring a warm \1 to the \2", r"the \2 should get a heated \1"),
    (r"put a cool (\w+) in (\w+)", r"bring a cold \1 to the \2", r"the \2 should get a chilled \1"),
    (r"put a clean (\w+) in (\w+)", r"bring a washed \1 to the \2", r"the \2 needs a spotless \1"),
    (r"heat some (\w+) and put it in (\w+)", r"warm up a \1, then leave it at the \2",
     r"fetch a \1. Make it hot. Store it in the \2"),
    (r"cool some (\w+) and put it in (\w+)", r"chill a \1, then leave it at the \2",
     r"fetch a \1. Make it cold. Store it in the \2"),
    (r"clean some (\w+) and put it in (\w+)", r"wash a \1, then leave it at the \2",
     r"fetch a \1. Get it scrubbed. Store it in the \2"),
    (r"(?:put|find) two (\w+) (?:and put them )?in (\w+)", r"bring two \1s to the \2",
     r"the \2 should get a pair of \1s"),
    (r"put (?:a|some) (\w+) [io]n (\w+)", r"bring a \1 to the \2", r"the \2 should get one \1"),
    (r"(?:look at|examine the) (\w+) (?:under|with) the (\w+)",
     r"inspect the \1 by the light of the \2", r"let the \2 shine on a \1 that you hold"),
]  # fmt: skip


def reword(grammar: str, wording: Wording) -> str:
    """A game's grammar text in other words."""
    column = 1 + list(Wording).index(wording)
    for row in COMMANDS:
        grammar = grammar.replace(f'template :: "{row[0]}', f'template :: "{row[column]}')
    for row in FEEDBACK:
        grammar = grammar.replace(row[0], row[column])
    for row in TASKS:
        grammar = re.sub(f"(?<=Your task is to: ){row[0]}", row[column], grammar)
    return grammar


def main(data_dir: Path, out_dir: Path, wording: Wording = Wording.NEAR) -> None:
    """Copy every game under DATA_DIR to the same place under OUT_DIR, in other words."""
    games = sorted(data_dir.rglob("game.tw-pddl"))
    if not games:
        raise typer.BadParameter(f"There is no game.tw-pddl under {data_dir}.")
    if out_dir.exists():
        raise typer.BadParameter(f"{out_dir} exists already; name a new folder.")
    for path in games:
        game = json.loads(path.read_bytes())
        game["grammar"] = reword(game["grammar"], wording)
        game.pop("walkthrough", None)  # It is in the stock words.
        copy = out_dir / path.relative_to(data_dir)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(json.dumps(game))


if __name__ == "__main__":
    typer.run(main)
