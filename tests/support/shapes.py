"""Small seeded games that are not "get a thing, treat it, bring it", for tuning an agent.

Each game is a generator: it yields its opening, is sent a command, and yields the outcome.
"""

from itertools import combinations, permutations
from random import Random

from reflexgrad_gym import Opening, Outcome, TextEnv

WON, LOST = Outcome("You have done it.", won=True), Outcome("That was a mistake.", lost=True)
OPPOSITE = {"north": "south", "south": "north", "east": "west", "west": "east"}


def levers(rng):
    """An order of steps, written in one sentence."""
    colours = ["amber", "black", "green", "white"]
    order, pulled = rng.sample(colours, 3), []
    offer = ("read plaque", "kick vault", *(f"pull {colour} lever" for colour in colours))
    command = yield Opening(
        "Get the vault open. The plaque explains how.",
        "A vault, four levers and a plaque.",
        offer,
        ("read {thing}", "kick {thing}", "pull {thing}"),
    )
    while True:
        text = "The vault does not budge."
        if command == "read plaque":
            text = "Pull the {} lever, then the {} lever, and finally the {} lever.".format(*order)
        elif command.startswith("pull"):
            pulled.append(command.split()[1])
            text = "Something clicks."
            if pulled != order[: len(pulled)]:
                pulled, text = [], "All the levers spring back."
        command = yield WON if pulled == order else Outcome(text, offer)


def quiz(rng):
    """The same commands at every turn, and no second try."""
    facts = {
        "Is ice colder than steam?": "yes",
        "Do snakes have legs?": "no",
        "Is a week longer than a day?": "yes",
        "Can a stone sing?": "no",
        "Does a triangle have three sides?": "yes",
        "Is the moon made of wool?": "no",
    }
    first, *rest = asked = rng.sample(list(facts), 4)
    offer = ("answer no", "answer yes", "tickle troll")
    command = yield Opening(
        "Cross the bridge. The troll lets you pass once you have answered his questions.",
        f'The troll growls: "{first}"',
        offer,
        ("answer {word}", "tickle {person}"),
    )
    for question, following in zip(asked, [*rest, ""], strict=True):
        while command == "tickle troll":
            command = yield Outcome(f'He is not amused. "{question}"', offer)
        if command != f"answer {facts[question]}":
            yield LOST
        command = yield Outcome(f'"Right. {following}"', offer) if following else WON


def shop(rng):
    """A comparison, and a purchase that is final."""
    goods = ["plaid umbrella", "silk umbrella", "straw hat", "tiny umbrella"]
    prices = dict(zip(goods, rng.sample(range(3, 40), 4), strict=True))
    most, pick = rng.choice([("cheapest", min), ("most expensive", max)])
    right = pick((good for good in goods if "umbrella" in good), key=prices.get)
    tags = " ".join(f"The {good} costs {price} crowns." for good, price in prices.items())
    offer = ("ask for prices", *(f"{verb} {good}" for verb in ("buy", "touch") for good in goods))
    command = yield Opening(
        f"Buy the {most} umbrella.",
        f"A market stall. {tags}",
        offer,
        ("ask for prices", "buy {good}", "touch {good}"),
    )
    while not command.startswith("buy"):
        command = yield Outcome(tags if command == "ask for prices" else "It feels new.", offer)
    yield WON if command == f"buy {right}" else LOST


def forge(rng):
    """Things that exist only once they are made."""
    raw = rng.sample(["flint", "rag", "resin", "stick", "twine", "wax"], 5)
    recipes = {frozenset(raw[:2]): "wick", frozenset([raw[2], "wick"]): "beacon"}
    have = set(raw)

    def offer():
        return ("rest", *(f"join {a} and {b}" for a, b in combinations(sorted(have), 2)))

    text = f"A beacon is made of a wick and {raw[2]}. A wick is made of {raw[0]} and {raw[1]}."
    command = yield Opening("Make a beacon.", text, offer(), ("rest", "join {part} and {part}"))
    while True:
        parts = frozenset(command.split()[1::2])
        made = recipes.get(parts)
        have = have - parts | {made} if made else have
        text = f"You now have a {made}." if made else "Nothing comes of it."
        command = yield WON if made == "beacon" else Outcome(text, offer())


def site(rng):
    """Menus."""
    pages = {
        "home": ["news", "account", "help", "shop"],
        "account": ["profile", "billing", "security", "home"],
        "billing": ["invoices", "end membership", "add card", "home"],
        "security": ["new password", "sign out everywhere", "home"],
        "profile": ["change photo", "change nickname", "home"],
    }
    task, last = rng.choice(
        [
            ("Cancel your subscription.", "end membership"),
            ("Somebody knows your passphrase. Replace it.", "new password"),
            ("You want a different picture of yourself on the site.", "change photo"),
        ]
    )

    def show(page):
        links = pages.get(page, ["home"])
        return f"Page: {page}. Links: {', '.join(links)}.", tuple(f"click {it}" for it in links)

    command = yield Opening(task, *show("home"), ("click {link}",))
    while command != f"click {last}":
        command = yield Outcome(*show(command.removeprefix("click ")))
    yield WON


def dial(rng):
    """Feedback that narrows a search."""
    secret = rng.randint(1, 20)
    offer = tuple(f"dial {number}" for number in range(1, 21))
    command = yield Opening(
        "Find the number that releases the padlock.", "A padlock.", offer, ("dial {number}",)
    )
    while (guess := int(command.split()[1])) != secret:
        command = yield Outcome(f"{guess} is too {'low' if guess < secret else 'high'}.", offer)
    yield WON


def village(rng, task, things, deeds, act):
    """Four places in a row. `things` are spread over them, and `deeds(thing)` is what each allows.

    `act(command, bag)` gives the reply, or an outcome that ends the game.
    """
    names = rng.sample(["Green", "Lane", "Mill", "Orchard", "Square", "Yard"], 4)
    onward = rng.choice(list(OPPOSITE))
    lying = {thing: rng.randrange(4) for thing in things}
    at, bag = 1, []

    def here():
        return [thing for thing, place in lying.items() if place == at]

    def offer():
        ways = [onward] * (at < 3) + [OPPOSITE[onward]] * (at > 0)
        verbs = [deed for thing in here() for deed in deeds(thing, bag)]
        return (*(f"walk {way}" for way in ways), *verbs, *(f"discard {it}" for it in bag))

    def scene():
        return f"The {names[at]}.\nHere: {', '.join(here()) or 'nothing much'}."

    forms = {deed for thing in things for deed in deeds(thing, ["{item}"])}
    forms = {f.replace(t, "{thing}") for f in forms for t in things if f.endswith(t)}
    templates = (*sorted(forms), "discard {item}", "walk {way}")
    command = yield Opening(task, scene(), offer(), templates)
    while True:
        verb, _, name = command.partition(" ")
        if verb == "walk":
            at += 1 if name == onward else -1
            reply = scene()
        elif verb == "grab":
            del lying[name]
            bag.append(name)
            reply = f"You grab the {name}."
        elif verb == "discard":
            bag.remove(name)
            lying[name], reply = at, f"You set the {name} down."
        else:
            reply = act(command, bag)
        command = yield reply if isinstance(reply, Outcome) else Outcome(reply, offer())


def people_and_goods(people):
    def deeds(thing, bag):
        if thing in people:
            return [f"talk to {thing}", *(f"give {item} to {thing}" for item in bag)]
        return [f"grab {thing}"]

    return deeds


def favour(rng):
    """What is wanted is learnt by asking."""
    goods = ["blanket", "fiddle", "kettle", "rope"]
    wish = rng.choice(goods)

    def act(command, bag):
        if command == "talk to ferryman":
            return f'"I could do with a {wish}."'
        return WON if command == f"give {wish} to ferryman" else LOST

    task = "Find out what the ferryman needs, and give it to him."
    return village(rng, task, ["ferryman", *goods], people_and_goods({"ferryman"}), act)


def errands(rng):
    """Two deliveries in one sentence."""
    a, b, spare = rng.sample(["flour", "nails", "thread", "wool"], 3)
    due = {f"give {a} to baker", f"give {b} to tailor"}

    def act(command, bag):
        if command not in due:
            return '"Good day."' if command.startswith("talk") else '"That is not for me."'
        due.remove(command)
        bag.remove(command.split()[1])
        return '"Thank you."' if due else WON

    task = f"Deliver the {a} to the baker and the {b} to the tailor."
    things = ["baker", "tailor", a, b, spare]
    return village(rng, task, things, people_and_goods({"baker", "tailor"}), act)


def curfew(rng):
    """Every thing of a kind, and more than three of them."""
    lit = {f"brazier {number}" for number in range(1, 6)}

    def act(command, bag):
        verb, _, name = command.partition(" ")
        if verb == "douse":
            lit.discard(name)
        return f"The {name} is {'burning' if name in lit else 'dark'}." if lit else WON

    def deeds(thing, bag):
        return [f"study {thing}", *[f"douse {thing}"] * (thing in lit)]

    return village(rng, "Put out every brazier in the village.", sorted(lit), deeds, act)


def taboo(rng):
    """A sentence that forbids."""
    good, bad = rng.sample(["donkey", "goat", "goose"], 2)

    def act(command, bag):
        ends = {f"feed {good}": WON, f"feed {bad}": LOST}
        return ends.get(command, "It is soft.")

    task = rng.choice([f"Never feed the {bad}. ", f"Do not feed the {bad}! "]) + f"Feed the {good}."
    return village(rng, task, [good, bad], lambda it, _: [f"feed {it}", f"stroke {it}"], act)


def tower(rng):
    """Subgoals whose order is not the order in which they are stated."""
    top, middle, bottom = rng.sample(["iron", "oak", "slate"], 3)
    under = dict.fromkeys(sorted([top, middle, bottom]))

    def offer():
        free = [cube for cube in under if cube not in under.values()]
        moves = [f"stack {a} cube on {b} cube" for a, b in permutations(free, 2) if not under[a]]
        return (*moves, *(f"unstack {cube} cube" for cube in free if under[cube]))

    def scene():
        rests = (f"{a} cube is on the {f'{b} cube' if b else 'floor'}" for a, b in under.items())
        return " ".join(f"The {rest}." for rest in rests)

    task = f"Build a tower with the {top} cube on the {middle} cube on the {bottom} cube."
    command = yield Opening(task, scene(), offer(), ("stack {cube} on {cube}", "unstack {cube}"))
    while True:
        words = command.split()
        under[words[1]] = words[4] if words[0] == "stack" else None
        done = (under[top], under[middle]) == (middle, bottom)
        command = yield WON if done else Outcome(scene(), offer())


def engine(rng):
    """A diagnosis, with few tries."""
    faults = {
        "The fuel gauge stands at zero.": "refill tank",
        "The battery is flat.": "charge battery",
        "The fan belt has snapped.": "replace belt",
    }
    symptom, cure = rng.choice(list(faults.items()))
    offer = ("charge battery", "inspect tractor", "refill tank", "replace belt", "start tractor")
    templates = tuple(f"{command.split()[0]} {{part}}" for command in offer)
    task = "The tractor will not start. Find out why, mend it and start it."
    command = yield Opening(task, "A tractor stands in the field.", offer, templates)
    is_mended = False
    while not (is_mended and command == "start tractor"):
        is_mended |= command == cure
        replies = {cure: "That looks better.", "start tractor": "It coughs and dies."}
        replies["inspect tractor"] = "All seems well." if is_mended else symptom
        command = yield Outcome(replies[command], offer) if command in replies else LOST
    yield WON


def pilot(rng):
    """A position that only the text shows."""
    height, wanted = rng.sample(range(1, 8), 2)
    offer = ("ascend", "descend", "drop anchor")

    def scene():
        return f"The airship is at level {height}."

    task = f"Bring the airship to level {wanted}, and drop anchor there."
    command = yield Opening(task, scene(), offer, offer)
    while (command, height) != ("drop anchor", wanted):
        height += (command == "ascend") - (command == "descend")
        text = scene() if command != "drop anchor" else f"No mooring here. {scene()}"
        command = yield Outcome(text, offer)
    yield WON


GAMES = {
    game.__name__: game
    for game in (
        *(levers, quiz, shop, forge, site, dial, favour),
        *(errands, curfew, taboo, tower, engine, pilot),
    )
}


class Shapes(TextEnv):
    def __init__(self, per_game=4):
        super().__init__([f"{name}-{n}" for name in GAMES for n in range(per_game)])

    def category(self, task_id):
        return task_id.split("-")[0]

    def start(self, task_id):
        self.game = GAMES[self.category(task_id)](Random(task_id))
        self.last = next(self.game)
        return self.last

    def play(self, command):
        if command not in self.last.commands:
            return Outcome("You cannot do that.", self.last.commands, refused=True)
        self.last = self.game.send(command)
        return self.last
