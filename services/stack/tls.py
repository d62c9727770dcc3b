"""Serving the camp's own network, which is always over TLS."""

import ipaddress
import socket
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from retinaq.services.stack.data_dir import DataDir, write_private
from retinaq.shared.errors import OperatorError

_VALID = timedelta(days=825)  # the longest that Apple's devices accept


@dataclass(frozen=True)
class CampNetwork:
    host: str
    port: int
    certificate: Path | None = None
    key: Path | None = None

    def files(self, folder: DataDir) -> tuple[Path, Path]:
        """The given certificate and key, or else the directory's own."""
        if not self.certificate:
            return _own_certificate(folder, self.names())
        key = self.key or self.certificate
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, key, password="")
        except OSError as error:
            raise OperatorError(f"{self.certificate} and {key} are not a PEM certificate and its open key.") from error
        return self.certificate.absolute(), key.absolute()

    def names(self) -> list[str]:
        """What other devices may call this machine."""
        import psutil

        if self.host not in ("0.0.0.0", "::"):
            return [self.host]
        cards = psutil.net_if_addrs().values()
        addresses = [address.address for card in cards for address in card if address.family == socket.AF_INET]
        return [*sorted(addresses, key=lambda address: address.startswith("127.")), socket.gethostname()]


def fingerprint(certificate: Path) -> str:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes

    return x509.load_pem_x509_certificate(certificate.read_bytes()).fingerprint(hashes.SHA256()).hex(":").upper()


def _own_certificate(folder: DataDir, names: list[str]) -> tuple[Path, Path]:
    """A self-signed certificate, kept for as long as it is valid and covers these names, so that trust in it lasts."""
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    def general(name: str) -> x509.GeneralName:
        try:
            return x509.IPAddress(ipaddress.ip_address(name))
        except ValueError:
            return x509.DNSName(name)

    files = certificate_file, key_file = folder.root / "certificate.pem", folder.secrets / "tls-key.pem"
    wanted, moment = set(map(general, names)), datetime.now(UTC)
    if certificate_file.exists() and key_file.exists():
        old = x509.load_pem_x509_certificate(certificate_file.read_bytes())
        covered = set(old.extensions.get_extension_for_class(x509.SubjectAlternativeName).value)
        if wanted <= covered and old.not_valid_before_utc <= moment < old.not_valid_after_utc - timedelta(days=30):
            return files
        wanted |= covered
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "retinaq camp")])
    start = moment - timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number(), start, start + _VALID)
        .add_extension(x509.SubjectAlternativeName(wanted), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    certificate_file.unlink(missing_ok=True)  # never an old certificate beside a new key
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    write_private(key_file, secret.decode())
    write_private(certificate_file, certificate.public_bytes(pem).decode())
    return files
