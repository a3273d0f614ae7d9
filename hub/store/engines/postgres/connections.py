"""Connect to PostgreSQL, and turn its failures into clear errors."""

import contextlib
import ssl
from collections.abc import AsyncIterator, Iterator

import asyncpg

from hub.protocol.errors import AnetError, Reason
from hub.store.engines.base import Row
from hub.store.engines.database_url import DatabaseUrl
from hub.store.engines.postgres.dialect import escaped, translated, unescaped

PATIENCE_SECONDS = 10
_OLDEST_SERVER = 14

_SETTINGS = {
    "application_name": "anet hub",  # Plain `anet` is a hub of format 1; see schema.py.
    # Every query has its index. A plan made while a table was small would go on scanning it.
    "enable_seqscan": "off",
    # Plans then cost what they read in rows. Or else a page of one node's tasks may walk the whole
    # primary key, only because that lies in the order of the disk.
    "seq_page_cost": "0.001",
    "random_page_cost": "0.001",
    "plan_cache_mode": "force_generic_plan",  # Planning a join costs more than running it.
    "jit": "off",
    "default_transaction_isolation": "read committed",
    # A hub that freezes in the middle of a write must not hold up the others for long.
    "idle_in_transaction_session_timeout": f"{PATIENCE_SECONDS}s",
}
_OUR_FAULTS = (
    asyncpg.IntegrityConstraintViolationError,
    asyncpg.PostgresSyntaxError,
    asyncpg.DataError,
)
_FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)


class PostgresSession:
    """Runs the store's queries on one connection."""

    def __init__(self, connection: asyncpg.Connection) -> None:
        self.connection = connection

    async def all(self, sql: str, /, **parameters: object) -> list[Row]:
        rows = await self.connection.fetch(*translated(sql, parameters))
        return [dict(row.items()) for row in rows]

    async def one(self, sql: str, /, **parameters: object) -> Row | None:
        return next(iter(await self.all(sql, **parameters)), None)


async def connect(url: DatabaseUrl, patience: float | None = None) -> asyncpg.Connection:
    """Open a connection on which a statement fails after `patience` seconds."""
    with failing_clearly(url):
        try:
            connection = await asyncpg.connect(
                url.whole,
                timeout=PATIENCE_SECONDS,
                command_timeout=patience,
                server_settings=_SETTINGS,
                statement_cache_size=512,
                max_cached_statement_lifetime=0,
            )
        except ssl.SSLCertVerificationError:  # Which is a `ValueError` too.
            raise
        except ValueError as error:
            # The text of any but the driver's own may quote the password.
            own = isinstance(error, asyncpg.ClientConfigurationError)
            raise AnetError(
                Reason.BAD_CONFIG,
                f"The URL of {url} has an option or an address that the driver does not take"
                f"{f' ({error.args[0]})' if own else ''}; correct it.",
            ) from None
        try:
            await _prepare(connection, url)
        except BaseException:
            connection.terminate()
            raise
    return connection


@contextlib.asynccontextmanager
async def connected(
    url: DatabaseUrl, patience: float | None = None
) -> AsyncIterator[asyncpg.Connection]:
    """Open a connection for one block, in which failures become clear errors."""
    connection = await connect(url, patience)
    try:
        with failing_clearly(url):
            yield connection
    finally:
        connection.terminate()


async def _prepare(connection: asyncpg.Connection, url: DatabaseUrl) -> None:
    encoding = connection.get_settings().server_encoding
    if connection.get_server_version().major < _OLDEST_SERVER or encoding != "UTF8":
        raise AnetError(
            Reason.BAD_CONFIG,
            f"{url} is {encoding} on PostgreSQL {connection.get_server_version().major}; "
            f"use a UTF8 database on version {_OLDEST_SERVER} or later.",
        )
    await connection.set_type_codec("text", schema="pg_catalog", encoder=escaped, decoder=unescaped)
    await connection.set_type_codec("numeric", schema="pg_catalog", encoder=str, decoder=_number)
    # What the hub acknowledges is on disk. A stricter setting is left as it is.
    await connection.execute(
        """SELECT set_config('synchronous_commit', 'on', false)
           WHERE current_setting('synchronous_commit') = 'off'"""
    )


def _number(digits: str) -> int | float:
    return float(digits) if "." in digits else int(digits)


@contextlib.contextmanager
def failing_clearly(url: DatabaseUrl) -> Iterator[None]:
    try:
        yield
    except _OUR_FAULTS:
        raise
    except _FAILURES as error:
        trouble = _trouble(error, url)
        raise AnetError(Reason.STORAGE_FAILED, f"The database {url} {trouble}.") from None


def _trouble(error: Exception, url: DatabaseUrl) -> str:
    match error:
        case asyncpg.InvalidAuthorizationSpecificationError():
            return f"refused the login ({error}); check the user and the password"
        case asyncpg.InvalidCatalogNameError():
            return "does not exist; make it with `createdb`"
        case asyncpg.InsufficientPrivilegeError():
            return f"refused ({error}); make this user the database's owner"
        case asyncpg.ReadOnlySQLTransactionError():
            return "is read-only; name the primary server, or promote this one"
        case asyncpg.PostgresError():
            return f"failed ({error.message or error}); try again, and look at PostgreSQL's log"
        case ssl.SSLCertVerificationError():
            return (
                f"has a certificate that is not trusted ({error.verify_message}); "
                "check the host's name and `sslrootcert`"
            )
        case ConnectionError() if "rejected SSL" in str(error):
            return "offers no TLS, which `sslmode` demands; turn `ssl` on in PostgreSQL"
        case FileNotFoundError() if "cert=" in url.whole:
            return "needs a certificate or key that its URL names and that is missing; correct that"
    cause = getattr(error, "strerror", None) or type(error).__name__
    return f"cannot be reached ({cause}); try again once PostgreSQL is up"
