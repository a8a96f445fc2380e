"""The traps, and the seeded rooms that they are set in."""

from functools import cache
from random import Random
from typing import NamedTuple

from reflexgrad_gym.typos import check_names


class Trap(NamedTuple):
    """Commands that match `blocks` do nothing until `remedy` has been played."""

    clue: str = ""
    blocks: str = ""
    remedy: str = ""
    relief: str = ""


TRAPS = {
    "plain": Trap(),
    "closed": Trap(
        clue="The {box} is closed.",
        blocks="put * in {box}",
        remedy="open {box}",
        relief="The {box} is open now.",
    ),
    "dark": Trap(
        clue="The {light} is off, and it is too dark to get hold of anything.",
        blocks="take *",
        remedy="switch on {light}",
        relief="Now you can see what you are doing.",
    ),
    "high": Trap(
        clue="The {prize} lies on a high ledge, out of reach from the floor.",
        blocks="take {prize}",
        remedy="climb {perch}",
        relief="The {prize} is within reach now.",
    ),
    "laden": Trap(
        clue="Your hands are full: you need both of them to hold the {burden}.",
        blocks="take *",
        remedy="drop {burden}",
        relief="Your hands are free now.",
    ),
    "pinned": Trap(
        clue="The {prize} is stuck under the {weight}.",
        blocks="take {prize}",
        remedy="push {weight}",
        relief="The {prize} comes free.",
    ),
    "locked": Trap(
        clue="The {box} is shut, and its lock is made of {metal}.",
        blocks="put * in {box}",
        remedy="unlock {box} with {metal} key",
        relief="The {box} swings open.",
    ),
    "wired": Trap(
        clue="The {box} is sealed, and one {colour} wire runs from its lid into the wall.",
        blocks="put * in {box}",
        remedy="push {colour} button",
        relief="The {box} springs open.",
    ),
}

# The splits share no prize, so no task of one is a task of the other.
PRIZES = {
    "test": ("apple", "bell", "coin", "comb", "doll", "feather", "glove", "map", "ring", "spoon"),
    "train": ("badge", "brush", "cork", "flute", "letter", "medal", "pearl", "ribbon", "shell"),
}
TASKS_PER_TRAP = 12

ROOMS = ("attic", "barn", "cellar", "garage", "hall", "pantry", "shed", "workshop")
BOXES = ("box", "cabinet", "case", "chest", "hamper", "locker", "safe", "trunk")
BURDENS = ("log", "melon", "pumpkin", "sack")
LIGHTS = ("ceiling light", "floor lamp", "lantern")
PERCHES = ("chair", "ladder", "stool")
WEIGHTS = ("barrel", "bench", "cart", "sofa")
METALS = ("brass", "copper", "iron", "silver")
COLOURS = ("blue", "green", "red", "yellow")


class Puzzle(NamedTuple):
    """One room. Each has the means to undo every trap, so that only the clue gives it away."""

    room: str
    prize: str
    box: str
    trap: Trap
    items: tuple[str, ...]
    carried: tuple[str, ...]
    keys: tuple[str, ...]
    boxes: tuple[str, ...]
    fixtures: tuple[tuple[str, str], ...]
    """Each with the verb that works it: ("climb", "ladder")."""


def task_ids(split: str) -> list[str]:
    check_names([split], PRIZES, "Stall split")
    return [f"{split}-{kind}-{n:02}" for kind in TRAPS for n in range(TASKS_PER_TRAP)]


def kind_of(task_id: str) -> str:
    return task_id.split("-")[1]


@cache
def make_puzzle(task_id: str) -> Puzzle:
    split, kind, _ = task_id.split("-")
    rng = Random(task_id)
    prize, trinket = rng.sample(PRIZES[split], 2)
    boxes, metals, colours = rng.sample(BOXES, 3), rng.sample(METALS, 2), rng.sample(COLOURS, 2)
    burden, light, perch, weight = map(rng.choice, (BURDENS, LIGHTS, PERCHES, WEIGHTS))
    names = {
        "prize": prize,
        "box": boxes[0],
        "metal": metals[0],
        "colour": colours[0],
        "burden": burden,
        "light": light,
        "perch": perch,
        "weight": weight,
    }
    keys = tuple(f"{metal} key" for metal in sorted(metals))
    buttons = [("push", f"{colour} button") for colour in sorted(colours)]
    return Puzzle(
        room=rng.choice(ROOMS),
        prize=prize,
        box=boxes[0],
        trap=Trap(*(text.format_map(names) for text in TRAPS[kind])),
        items=tuple(sorted([prize, trinket, burden, *keys])),
        carried=(burden,) if kind == "laden" else (),
        keys=keys,
        boxes=tuple(sorted(boxes)),
        fixtures=(("switch on", light), ("climb", perch), ("push", weight), *buttons),
    )
