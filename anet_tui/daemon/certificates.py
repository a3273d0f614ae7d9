"""The certificate of this home's own hub."""

import ipaddress
import ssl
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from anet_tui.settings import ServerConfig
from hub.protocol.errors import AnetError, Reason
from node.home import Home
from node.home_files import write_private

_LIFETIME = timedelta(days=20 * 365)  # Machines pin it, and a renewal would lock them all out.


@dataclass(frozen=True)
class Tls:
    certificate_file: Path
    key_file: Path
    certificate: str


def own_tls(home: Home, server: ServerConfig) -> Tls | None:
    if not server.tls:
        return None
    certificate_file = server.tls_cert or home.server / "tls-cert.pem"
    key_file = server.tls_key or server.tls_cert or home.server / "tls-key.pem"
    if server.tls_cert is None and not certificate_file.exists():
        _generate(certificate_file, key_file, {"localhost", "127.0.0.1", *server.names})
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate_file, key_file, "")
        leaf = x509.load_pem_x509_certificate(certificate_file.read_bytes())
    except (OSError, ValueError) as error:
        raise AnetError(
            Reason.BAD_CONFIG,
            f"{certificate_file} and {key_file} are not a PEM certificate and its unencrypted key "
            f"({error}); give others with --tls-cert and --tls-key.",
        ) from None
    return Tls(certificate_file, key_file, leaf.public_bytes(Encoding.PEM).decode())


def is_self_signed(certificate: str) -> bool:
    parsed = x509.load_pem_x509_certificate(certificate.encode())
    return parsed.issuer == parsed.subject


def _generate(certificate_file: Path, key_file: Path, names: Iterable[str]) -> None:
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "anet hub")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(datetime(2020, 1, 1, tzinfo=UTC))  # This machine's clock may be ahead.
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName(map(_name, filter(str.isascii, names))), False)
        .sign(key, hashes.SHA256())
    )
    write_private(key_file, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    write_private(certificate_file, certificate.public_bytes(Encoding.PEM))


def _name(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
