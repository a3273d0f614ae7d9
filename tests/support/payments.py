"""Buying and selling in a real daemon."""

import uuid

from hub.protocol.payments.ledger import Grant, LedgerQuery
from hub.protocol.payments.skills import SkillCall
from hub.protocol.tasks.models import NewTask
from node.control.models import SkillChange
from node.payments.limits import PolicyChange
from node.skills.definition import Skill


def skill_task(to, skill="work", message_id=None, **args):
    text = SkillCall(skill=skill, args=args).text
    return NewTask(to=to, text=text, calls_skill=True, message_id=message_id or str(uuid.uuid4()))


async def offer(client, node, name="work", **skill):
    await client.daemon.market.change_skill(node, SkillChange(id=name, skill=Skill(**skill)))


async def grant(hub, node, amount):
    await hub.grant(Grant(node=node, amount=amount, reference=str(uuid.uuid4())))


async def allow(client, node, payees=(), **limits):
    await client.daemon.market.change_spending(node, PolicyChange(limits=limits, add_payees=payees))


async def funds(hub, node):
    """What it can spend, and what is held."""
    balance = await hub.balance(LedgerQuery(node=node, limit=0))
    return balance.balance, balance.held
