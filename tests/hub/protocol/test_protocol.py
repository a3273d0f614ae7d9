import pytest
from hypothesis import given
from hypothesis import strategies as st

from hub.protocol.base import check_alias
from hub.protocol.errors import AnetError
from hub.protocol.identity import signing
from hub.protocol.tasks.lifecycle import MOVES, NEW_ATTEMPT, Move, State, allows
from hub.support import clock
from hub.support.backoff import Backoff
from node.identity.key import Identity
from tests.support.hub import refused


def test_a_completed_task_never_moves_again():
    assert not [move for move in Move if allows(State.COMPLETED, move)]


def test_only_a_new_attempt_reopens_an_ended_task():
    reopening = {move for move, (sources, _) in MOVES.items() if any(s.ended for s in sources)}
    assert reopening == {Move.RETRY, Move.REASSIGN} <= NEW_ATTEMPT


@pytest.mark.parametrize("alias", ["coder", "审阅员", "gpu-1.eu", "a_b", "हिंदी", "7"])
def test_aliases_in_any_script_are_accepted(alias):
    assert check_alias(alias) == alias


@pytest.mark.parametrize("alias", ["", "..", "../x", "a/b", ".x", "-x", "a b", "a\n", "x" * 61])
def test_an_alias_cannot_be_a_path_or_a_flag(alias):
    with refused("invalid_input", "cannot name a node"):
        check_alias(alias)


@given(st.text())
def test_any_accepted_alias_is_one_visible_file_name(text):
    try:
        alias = check_alias(text)
    except AnetError:
        return
    assert alias.isprintable() and "/" not in alias and not alias.startswith(".")
    assert len(alias.encode()) <= 255


def test_an_aid_is_the_hash_of_an_inception_that_commits_to_the_next_key():
    identity, recovery = Identity.generate()
    next_key = recovery.key(1).public_key().public_bytes_raw()
    assert identity.key_log.inception.next_key_hash == signing.content_id(next_key)
    other = identity.key_log.inception.model_copy(update={"next_key_hash": "other"})
    assert signing.event_id(other) != identity.aid


def test_content_ids_are_standard_cids():
    empty = "bafkreihdwdcefgh4dqkjv67uzcmw7ojee6xedzdetojuzjevtenxquvyku"
    assert signing.content_id(b"") == empty


def test_sleep_does_not_count_on_the_awake_clock(monkeypatch):
    readings = iter([0, 3, 3 + 8 * 3600])
    monkeypatch.setattr(clock, "time", type("time", (), {"monotonic": lambda: next(readings)}))
    awake = clock.AwakeClock()
    assert (awake.now(), awake.now()) == (3, 3 + 2 * clock.TICK_SECONDS)


def test_reconnecting_backs_off_from_one_to_thirty_seconds_with_jitter():
    backoff = Backoff()
    delays = [backoff.next_delay() for _ in range(20)]
    assert delays[0] == 1
    assert all(15 <= delay <= 30 for delay in delays[5:]) and len(set(delays[5:])) > 1
