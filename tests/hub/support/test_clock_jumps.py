import time

import pytest

from hub.support import clock
from hub.support.clock import SETTLING_SECONDS, earliest_now, latest_now
from tests.support.clock import YEAR, clock_off_by


@pytest.fixture
def wait(monkeypatch):
    """Lets time pass on both of the machine's clocks, as sleep does too."""
    passed = []
    monkeypatch.setattr(time, "time", lambda: 2e9 + sum(passed))
    monkeypatch.setattr(time, "clock_gettime", lambda which: 50 + sum(passed))
    monkeypatch.setattr(clock, "_watch", clock.JumpWatch())
    return passed.append


@pytest.mark.parametrize("jump", [YEAR, -YEAR])
def test_a_jump_is_believed_only_once_it_has_lasted(wait, jump):
    for _ in range(2):  # Brief jumps do not add up.
        right = time.time()
        with clock_off_by(jump):
            assert [earliest_now(), latest_now()] == sorted([right, right + jump])
            wait(SETTLING_SECONDS - 1)
            assert latest_now() - earliest_now() == YEAR
        assert earliest_now() == latest_now() == time.time()
    with clock_off_by(jump):
        earliest_now()
        wait(SETTLING_SECONDS)
        assert earliest_now() == latest_now() == time.time()


def test_sleep_is_no_jump(wait):
    wait(YEAR)
    assert earliest_now() == latest_now() == time.time()
