import pytest

from hub.client.sockets.slots import Slot, Slots, source_of


def evicted(slots, *addresses):
    """The places in `addresses` of those that were dropped."""
    dropped = []
    for number, address in enumerate(addresses):
        Slot(address, lambda why, number=number: dropped.append(number)).take(slots)
    return dropped


def test_a_crowd_from_one_source_pushes_out_only_its_own():
    assert evicted(Slots(3), "ada", *["eve"] * 5, "bob") == [1, 2, 3, 4]


def test_among_equals_the_oldest_goes():
    assert evicted(Slots(2), "ada", "bob", "eve") == [0]


def test_work_under_way_yields_only_to_a_source_that_has_less():
    assert evicted(Slots(2, keep_oldest=True), "eve", "eve", "eve", "ada", "bob") == [2, 1, 4]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("2001:db8::1", "2001:db8::2", True),
        ("2001:db8::1", "2001:db8:0:1::1", False),
        ("::ffff:192.0.2.1", "192.0.2.1", True),
        ("::ffff:192.0.2.1", "::ffff:192.0.2.2", False),
        ("fe80::1%eth0", "fe80::2", True),
    ],
)
def test_what_counts_as_one_source(one, other, same):
    assert (source_of(one) == source_of(other)) is same
