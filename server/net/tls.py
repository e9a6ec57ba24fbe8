"""This module loads or makes the server's TLS certificate.

Clients pin it by the fingerprint in their link, so it needs no trusted signer.
"""

import datetime
import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from oris.common.atomic_write import atomic_write
from oris.common.errors import OrisError
from oris.protocol.links import fingerprint_of

FILE_NAME = "tls.pem"  # One file has the key and the certificate, so both are written at once.
_NEVER_EXPIRES = datetime.datetime(9999, 12, 31, 23, 59, 59)  # RFC 5280, 4.1.2.5.


@dataclass(frozen=True)
class TlsIdentity:
    """A TLS identity is a loaded key and certificate, with the fingerprint that links carry."""

    context: ssl.SSLContext
    fingerprint: str


def from_files(cert: Path, key: Path) -> TlsIdentity:
    """Loads PEM files. The server's own certificate comes first in `cert`."""

    def refuse_passphrase() -> NoReturn:
        raise OrisError(f"the key in {key} has a passphrase: give a key without one")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        certificate = x509.load_pem_x509_certificate(cert.read_bytes())
        context.load_cert_chain(cert, key, refuse_passphrase)
    except ssl.SSLError:
        raise OrisError(f"{key} does not hold the key of the certificate in {cert}") from None
    except OSError as error:
        raise OrisError(f"cannot read {error.filename or key}: {error.strerror}") from None
    except ValueError:
        raise OrisError(f"{cert} does not hold a certificate in PEM form") from None
    return TlsIdentity(context, fingerprint_of(certificate.public_bytes(Encoding.DER)))


def self_signed(folder: Path) -> TlsIdentity:
    """Loads the self-signed certificate in `folder`, which is made on first use."""
    path = folder / FILE_NAME
    try:
        if not path.exists():
            folder.mkdir(0o700, parents=True, exist_ok=True)
            with atomic_write(path, private=True) as draft:
                draft.write_bytes(_new_key_and_certificate())
    except OSError as error:
        raise OrisError(f"cannot write {path}: {error.strerror}") from None
    return from_files(path, path)


def ephemeral() -> TlsIdentity:
    """Makes a self-signed certificate that lasts only as long as this process."""
    with tempfile.TemporaryDirectory() as folder:  # The ssl module reads keys only from files.
        return self_signed(Path(folder))


def _new_key_and_certificate() -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "oris")])
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime.datetime(2000, 1, 1),
        not_valid_after=_NEVER_EXPIRES,
    ).sign(key, hashes.SHA256())
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return secret + certificate.public_bytes(Encoding.PEM)
