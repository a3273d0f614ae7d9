"""User accounts: registration, sign-in and passwords."""

from hub.protocol.accounts.models import HubUser, Login, NewUser, PasswordChange, Profile, SignedIn
from hub.protocol.base import name_key
from hub.protocol.errors import AnetError, Reason
from hub.services.accounts import audit
from hub.services.accounts.authentication import (
    Authenticator,
    account_disabled,
    digest,
    new_id,
    new_token,
)
from hub.services.accounts.invites import Invites
from hub.services.accounts.passwords import Passwords, random_password
from hub.services.accounts.throttle import Lockout, RateLimit
from hub.services.callers import Principal, TokenKind
from hub.services.events.cluster import Cluster
from hub.store.accounts.networks import NetworkDraft
from hub.store.accounts.tokens import TokenDraft
from hub.store.accounts.users import UserDraft, UserRecord
from hub.store.store import Store
from hub.support.clock import AwakeClock

_OWN_MACHINE = "the hub's machine"
MOST_SPONSORED = 20
"""Each account has a quota, so making accounts must not be a way to get more room."""


class Accounts:
    def __init__(
        self,
        store: Store,
        authenticator: Authenticator,
        invites: Invites,
        passwords: Passwords,
        clock: AwakeClock,
        cluster: Cluster,
        invite_only: bool,
    ) -> None:
        self._store = store
        self._authenticator = authenticator
        self._invites = invites
        self._passwords = passwords
        self._invite_only = invite_only
        self._registrations = RateLimit(clock, cluster, 30, "registrations")
        self._logins = RateLimit(clock, cluster, 10, "sign-ins")
        self._lockout = Lockout(clock, cluster)

    async def register(self, new: NewUser) -> tuple[SignedIn, str]:
        """Create a user with their own network. Return the sign-in and a first worker's token."""
        self._registrations.count(audit.client_address.get())
        if self._invite_only and not new.invite_code:
            raise AnetError(
                Reason.PERMISSION_DENIED,
                "This hub takes new users by invite only; ask its admin for one "
                "(over HTTP, its code goes in `invite_code`).",
                case="invite_only",
            )
        await self._passwords.require_strong(new.password, new.username)
        password_hash = await self._passwords.hash(new.password)
        draft = UserDraft(
            new_id("u"), new.username, password_hash, False, new.display_name, new.email
        )
        return await self._create(draft, new.username, new.invite_code)

    async def login(self, login: Login) -> SignedIn:
        user = await self._check_password(login.username, login.password)
        if user.disabled_at:
            raise account_disabled(user.username)
        secret, token = new_token(TokenKind.USER, "login", user.user_id)
        if not await self._store.users.sign_in(user, token, audit.entry(user, "login")):
            raise _bad_login()
        return _signed_in(user, secret, token)

    async def user(self, principal: Principal) -> HubUser:
        principal.require_person()
        return await self._existing(principal.user_id)

    async def users(self, principal: Principal) -> list[HubUser]:
        principal.require_hub_admin()
        return list(await self._store.users.all())

    async def update_profile(self, principal: Principal, profile: Profile) -> HubUser:
        principal.require_account()
        if changes := profile.model_dump(exclude_unset=True):
            entry = audit.entry(principal, "profile_changed", ("user", principal.user_id))
            await self._store.users.update(principal.user_id, changes, entry)
        return await self.user(principal)

    async def change_password(
        self, principal: Principal, change: PasswordChange
    ) -> tuple[SignedIn, int]:
        """Change the password. Return a new sign-in and the number of revoked tokens."""
        principal.require_account()
        await self._passwords.require_strong(change.new_password, principal.username)
        user = await self._check_password(principal.username, change.old_password)
        return await self._set_password(user, change.new_password, "password_changed")

    # Whoever holds the hub's files may do the next four. No endpoint calls them.

    async def has_admin(self) -> bool:
        return await self._store.users.first_admin() is not None

    async def has_other_machines(self, own_token: str | None, with_programs: bool) -> bool:
        """Return whether another machine is signed in. `with_programs` counts any token."""
        kinds = await self._store.users.kinds_of_tokens(digest(own_token or ""), _OWN_MACHINE)
        return TokenKind.USER in kinds or (with_programs and bool(kinds))

    async def sign_in_admin(self) -> SignedIn:
        """Sign in as the admin. The first call creates it, with a random, discarded password."""
        admin = await self._store.users.first_admin()
        if admin is None:
            password_hash = await self._passwords.hash(random_password())
            draft = UserDraft(new_id("u"), "admin", password_hash, hub_admin=True)
            return (await self._create(draft, "default", None))[0]
        secret, token = new_token(TokenKind.USER, _OWN_MACHINE, admin.user_id)
        entry = audit.entry(admin, "token_created", ("token", token.id), token.name)
        await self._store.tokens.create(token, entry)
        return _signed_in(admin, secret, token)

    async def reset_password(self, username: str) -> tuple[SignedIn, str]:
        user = await self._store.users.named(username)
        if user is None:
            raise AnetError(Reason.NOT_FOUND, f"There is no user {username!r}; check the name.")
        password = random_password()
        return (await self._set_password(user, password, "password_reset_by_admin"))[0], password

    async def _create(
        self, user: UserDraft, network_name: str, invite_code: str | None
    ) -> tuple[SignedIn, str]:
        network = NetworkDraft(new_id("net"), network_name, user.id)
        newcomer = audit.PersonActor(user.id, user.username)
        secret, token = new_token(TokenKind.USER, "login", user.id)
        worker_secret, worker_token = new_token(TokenKind.NODE, "first worker", user.id, network.id)
        tokens = [token] if user.hub_admin else [token, worker_token]
        invite = (digest(invite_code), self._invites.joining(newcomer)) if invite_code else None
        entry = audit.entry(newcomer, "register", ("user", user.id))
        if not await self._store.users.create(
            user, network, tokens, entry, invite, self._check_sponsored
        ):
            raise AnetError(
                Reason.USERNAME_TAKEN,
                f"The name {user.username!r} is taken; choose another, or sign in.",
            )
        created = await self._existing(user.id)
        await self._authenticator.changed(created.first_network_id)
        return _signed_in(created, secret, token), worker_secret

    def _check_sponsored(self, accounts: int) -> None:
        if self._invite_only and accounts > MOST_SPONSORED:
            raise AnetError(
                Reason.PERMISSION_DENIED,
                f"One user's invites lead to at most {MOST_SPONSORED} new accounts; get an account "
                "with an invite from the hub's admin, and then use this one.",
            )

    async def _check_password(self, username: str, password: str) -> UserRecord:
        user, key = await self._store.users.named(username), name_key(username)
        address = audit.client_address.get()
        try:
            self._logins.count(address)
            self._lockout.begin_attempt(key)
        except AnetError as error:
            # A flood gets one row. A name that is nobody's may be a password, and is left out.
            if error.reason is Reason.LOGIN_LOCKED:
                await self._store.audit.add(audit.entry(user, "login_locked"))
            elif self._logins.refusals(address) == 1:
                await self._store.audit.add(audit.entry(user, "login_rate_limited"))
            raise
        matches = await self._passwords.matches(user.password_hash if user else None, password)
        if not (user and matches):
            await self._store.audit.add(audit.entry(user, "login_failed"))
            raise _bad_login()
        self._lockout.clear(key)
        return user

    async def _set_password(
        self, user: UserRecord, password: str, action: str
    ) -> tuple[SignedIn, int]:
        secret, token = new_token(TokenKind.USER, "login", user.user_id)
        revoked = await self._store.users.set_password(
            user.user_id,
            await self._passwords.hash(password),
            token,
            audit.entry(user, action, ("user", user.user_id)),
        )
        self._lockout.clear(name_key(user.username))
        await self._authenticator.changed(None, *revoked)
        return _signed_in(user, secret, token), len(revoked)

    async def _existing(self, user_id: str) -> UserRecord:
        user = await self._store.users.get(user_id)
        if user is None:
            raise AnetError(Reason.UNAUTHORIZED, "The account was deleted; ask the hub's admin.")
        return user


def _signed_in(user: UserRecord, secret: str, token: TokenDraft) -> SignedIn:
    return SignedIn(user=user, token=secret, token_id=token.id, network_id=user.first_network_id)


def _bad_login() -> AnetError:
    return AnetError(Reason.BAD_LOGIN, "The name or the password is wrong.", case="wrong_password")
