"""Verify a hub's certificate, either with the system's authorities or against a pinned one."""

import hashlib
import ssl

import httpx

from hub.protocol.errors import AnetError, Reason


def client_context(pinned: str | None) -> ssl.SSLContext:
    if pinned is None:
        return httpx.create_ssl_context()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # It is this very certificate, under whatever name it is met.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        context.load_verify_locations(cadata=pinned)
    except (ssl.SSLError, TypeError, ValueError):
        raise AnetError(
            Reason.BAD_CONFIG, "`certificate` in config.json is damaged; run `anet join` again."
        ) from None
    return context


def fingerprint(certificate: str) -> str:
    return "sha256:" + hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate)).hexdigest()


def fetch_certificate(urls: str, expected: str) -> str:
    """Fetch the hub's certificate and check its fingerprint, without sending any secret.

    With several hubs, each one that answers must present the same certificate.
    """
    found, silent = [], []
    for url in urls.split(","):
        try:
            found.append(_fetch_one(url, expected))
        except AnetError as error:
            if error.reason is not Reason.HUB_UNREACHABLE:
                raise
            silent.append(error)
    if not found:
        raise silent[0]
    return found[0]


def _fetch_one(url: str, expected: str) -> str:
    address = httpx.URL(url)
    try:
        certificate = ssl.get_server_certificate((address.host, address.port or 443), timeout=10)
    except OSError as error:
        raise AnetError(
            Reason.HUB_UNREACHABLE,
            f"No hub answers with TLS at {url} ({error}); check the address and the firewall.",
        ) from None
    if fingerprint(certificate) != expected.lower():
        raise AnetError(
            Reason.CERTIFICATE_MISMATCH,
            f"The certificate at {url} is not the one that the fingerprint names, so nothing was "
            "sent; copy the line again, and if it still differs, someone is in between.",
        )
    return certificate
