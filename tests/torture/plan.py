"""What a seed decides: the errands, and the faults that strike while they run."""

import random
from dataclasses import dataclass

DAEMONS = ("a", "b")
SENDERS = ("sender-0", "sender-1")
OF_A_ROAD = ("cut", "stall", "half-open", "lost replies", "duplicates")
PRICES = {"worker-a": 3, "worker-b": 5}
SLOTS = 8
MAKE_A_FILE = ("fail", "lock", "litter")
"""Acts. The first then exits 1, and the others make its collection hard or impossible."""

# Past a payment's five minutes, a signature's hour and a quote's day, and back in time.
_JUMPS = (600, -600, 7_200, -7_200, 90_000, -90_000)


@dataclass(frozen=True)
class Errand:
    number: int
    to: str
    act: str
    buyer: str | None = None
    """The machine whose boss pays for it."""
    grant: int = 0
    ttl: int | None = None
    meddle: str | None = None
    retry: bool = False

    @property
    def label(self):
        return f"errand-{self.number}"


@dataclass(frozen=True)
class Fault:
    after: int
    """It strikes once so many errands are done."""
    kind: str
    target: str
    seconds: float
    jump: int = 0


def ahead(tasks):
    """Errands that may start beyond the next fault's place, so that each finds work to hit."""
    return min(tasks // 6, 150)


def errands(seed, count):
    dice = random.Random(f"errands {seed}")
    return [_errand(dice, number) for number in range(count)]


def _errand(dice, number):
    here, there = dice.sample(DAEMONS, 2)
    act = dice.choices(["quick", "slow", "fail"], [80, 16, 4])[0]
    meddle = dice.choices([None, "cancel", "reassign"], [92, 5, 3])[0]
    retry = dice.random() < 0.5
    kind = dice.choices(["plain", "paid", "delegated"], [84, 12, 4])[0]
    if kind == "plain":
        to = dice.choices([f"worker-{here}", "worker-hub"], [4, 1])[0]
        ttl = 60 if dice.random() < 0.03 else None
        act = dice.choices([act, "lock", "litter"], [92, 4, 4])[0]
        return Errand(number, to, act, ttl=ttl, meddle=meddle, retry=retry)
    meddle = meddle and "cancel"
    if kind == "paid":
        grant = dice.choice([0, 0, 7])
        return Errand(number, f"worker-{there}", act, here, grant, meddle=meddle, retry=retry)
    return Errand(number, f"boss-{here}", dice.choice(["ask", "buy"]), meddle=meddle, retry=retry)


def faults(seed, tasks, kills, hubs, database, clocks, can_starve):
    """`kills` kills, and two other faults for every three. Even a short plan has each kind."""
    dice = random.Random(f"faults {seed}")
    machines, roads = [*hubs, *DAEMONS], [*DAEMONS, "senders"]
    victims = [*machines, *DAEMONS, *SENDERS, "watcher", *hubs[:1] * (len(hubs) == 1)]
    targets = {"sleep": machines}
    if can_starve:
        targets["no descriptors"] = DAEMONS
    targets |= dict.fromkeys(OF_A_ROAD, roads)
    if clocks:
        targets["clock jump"] = machines
    if database:
        targets["database restart"] = ["database"]
    decks = {kind: _dealt(dice, names) for kind, names in targets.items()}
    victim, kind = _dealt(dice, victims), _dealt(dice, list(targets))
    blows = [("kill", next(victim)) for _ in range(kills)]
    others = [next(kind) for _ in range(max(kills * 2 // 3, len(targets)))]
    blows += [(other, next(decks[other])) for other in others]
    dice.shuffle(blows)
    places = sorted(dice.randrange(tasks - ahead(tasks)) for _ in blows)
    return [
        Fault(place, kind, target, round(dice.uniform(0.2, 2.5), 1), dice.choice(_JUMPS))
        for place, (kind, target) in zip(places, blows, strict=True)
    ]


def _dealt(dice, cards):
    """Every card once, before any comes again."""
    while True:
        yield from dice.sample(cards, len(cards))
