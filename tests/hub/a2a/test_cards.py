import pytest
from a2a.client.card_resolver import parse_agent_card
from a2a.utils.signing import InvalidSignaturesError, create_agent_card_signer
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from google.protobuf.json_format import MessageToDict

from hub.protocol.identity.cards import key_set, make_card, unsigned_card, verify_card
from hub.protocol.identity.signing import Keys
from hub.protocol.nodes.directory import Listing
from node.identity.key import Identity
from tests.hub.a2a.outsider import verifier
from tests.support.hub import refused

LISTING = Listing(
    description='Crème brûlée, e\u0301, 中文翻译 😀 "\\\u2028\x7f', tags=["été", "翻译"]
)
CARD = ("翻译-é", LISTING, "http://127.0.0.1:9200/a2a/x", "1")


@pytest.fixture
def identity():
    return Identity.generate()[0]


def test_ours_verifies_in_the_sdk(identity):
    card = parse_agent_card(make_card(identity.signer(), *CARD))
    verify = verifier(key_set(Keys(identity.key_log)))
    verify(card)
    card.description += "!"
    with pytest.raises(InvalidSignaturesError):
        verify(card)


def test_the_sdks_verifies_in_ours_beside_another_signature(identity):
    card, keys = parse_agent_card(unsigned_card(*CARD)), Keys(identity.key_log)
    card.capabilities.push_notifications = False
    card.capabilities.extensions.add(uri="urn:x").params.update({"价": 3, "é": 0.5, "none": ""})
    card.documentation_url = ""
    ours = f"did:anet:{identity.aid}#0"
    create_agent_card_signer(Ed25519PrivateKey.generate(), {"alg": "EdDSA", "kid": ours})(card)
    with refused("unverified"):
        verify_card(MessageToDict(card), keys)
    create_agent_card_signer(identity.signer().key, {"alg": "EdDSA", "kid": ours})(card)
    verify_card(MessageToDict(card), keys)
    with refused("unverified", "changed"):
        verify_card(MessageToDict(card) | {"name": "翻译-e"}, keys)
