"""No chat waits for another: `python -m tests.bench.chats [ROUNDS]`.

Fifty chats ask one node for answers that grow for five seconds, so that all stream at once, under
Telegram's real limits. The time to each first answer text is taken alone, beside a chat whose agent
on another node writes without end, and beside a chat that Telegram throttles. The three take turns.
"""

import asyncio
import statistics
import sys
import time

from tests.bench.measure import report_ratio, throwaway_anet
from tests.support.telegram import TOKEN, BotApi

CHATS = 50
SPACING = 0.1
"""All at once, they would only measure Telegram's limit of thirty calls a second."""
SHELL = ("--runtime", "command", "--", "sh", "-c")
GROWING = "for part in 1 2 3 4 5; do echo part $part; sleep 1; done; echo end"
DRIPPING = "while :; do echo still thinking; sleep 0.05; done"


async def first_text(phone, delay):
    await asyncio.sleep(delay)
    before, start = len(phone.messages), time.monotonic()
    phone.say("hello")
    while len(phone.messages) == before:
        await asyncio.sleep(0.1)
    return phone.messages[before].at - start


async def measure(anet, rounds):
    async with BotApi.open() as api:
        phones = [api.user(number, f"user{number}") for number in range(100, 100 + CHATS)]
        owner, noisy = api.user(11, "owner"), api.user(12, "noisy")
        allowed = [word for phone in (*phones, noisy) for word in ("--allow", phone.id)]
        add = ("channel", "add", "telegram", "quick", "--api-url", api.url, *allowed)
        owner.say(await asyncio.to_thread(anet, *add, env={"TELEGRAM_BOT_TOKEN": TOKEN}))
        owner.say("/use slow")
        await owner.sees("now talks to slow")

        async def wave():
            times = await asyncio.gather(
                *(first_text(p, n * SPACING) for n, p in enumerate(phones))
            )
            while not all(phone.texts[-1].endswith("end") for phone in phones):
                await asyncio.sleep(0.1)
            await asyncio.sleep(1.1)  # A chat takes one message a second.
            return times

        async def beside_a_slow_agent():
            await first_text(owner, 0)
            times = await wave()
            owner.say("/cancel")
            while "was canceled" not in owner.texts[-1]:
                await asyncio.sleep(0.1)
            return times

        async def beside_a_throttled_chat():
            api.silence(noisy.chat_id, CHATS * SPACING + 0.5)
            waiting = asyncio.create_task(first_text(noisy, 0))
            times = await wave()
            assert await waiting > CHATS * SPACING
            return times

        sides = {side: [] for side in (wave, beside_a_slow_agent, beside_a_throttled_chat)}
        await wave()
        for _ in range(rounds):
            for side, times in sides.items():
                times.append(await side())
        assert {call.chat for call in api.calls if call.status != 200} == {noisy.chat_id}
        # Each chat's median over the rounds.
        return [list(map(statistics.median, zip(*times, strict=True))) for times in sides.values()]


def main():
    with throwaway_anet() as anet:
        anet.up()
        anet("node", "create", "quick", "--concurrency", CHATS + 1, *SHELL, GROWING)
        anet("node", "create", "slow", *SHELL, DRIPPING)
        alone, *beside = asyncio.run(measure(anet, int(sys.argv[1]) if sys.argv[1:] else 5))
    for what, times in zip(("a slow agent", "a throttled chat"), beside, strict=True):
        for which, pick in (("median", statistics.median), ("slowest", max)):
            report_ratio(f"first text beside {what}, {which} chat", pick(times), pick(alone), 2)


if __name__ == "__main__":
    main()
