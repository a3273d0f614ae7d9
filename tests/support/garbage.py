"""Finding large texts that only a reference cycle keeps alive."""

import contextlib
import gc
import sys
from collections import Counter, defaultdict

LARGE = 300_000
TEXT = "x" * LARGE


@contextlib.contextmanager
def no_large_garbage():
    """Fail, and name the members of the cycles, if the block leaves any such text."""
    gc.collect()
    gc.disable()
    try:
        yield
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        cycles = Counter(map(_name, _cycles_above(gc.garbage)))
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.enable()
    assert not cycles, dict(cycles)


def _cycles_above(garbage):
    objects, holders = {id(each): each for each in garbage}, defaultdict(set)
    for key, each in objects.items():
        for held in gc.get_referents(each):
            holders[id(held)].add(key)
    above = [key for key, each in objects.items() if _holds_much(each)]
    left = set(above)
    for key in above:  # Grows as it is walked.
        above += holders[key] - left
        left |= holders[key]
    # What holds none of the others only hangs below a cycle.
    while (holding := left & set().union(*(holders[key] for key in left))) != left:
        left = holding
    return [objects[key] for key in left]


def _holds_much(holder):
    """A container of nothing but texts is not tracked, so it is not in the garbage itself."""
    return any(
        sys.getsizeof(held) > LARGE // 5
        if type(held) in (str, bytes, bytearray)
        else not gc.is_tracked(held) and _holds_much(held)
        for held in gc.get_referents(holder)
    )


def _name(member):
    code = getattr(member, "f_code", None)
    return code.co_qualname if code else getattr(member, "__qualname__", type(member).__name__)
