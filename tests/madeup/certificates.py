"""Certificates that trustme will not make: with odd names, or with their issuer's address."""

import datetime
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM, DER = serialization.Encoding.PEM, serialization.Encoding.DER


class Certificate:
    """Without `hosts` it is an authority's, and without `issuer` it signs itself."""

    def __init__(self, name, issuer=None, hosts=(), issuer_at=None):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        issuer, now, day = (
            issuer or self,
            datetime.datetime.now(datetime.UTC),
            datetime.timedelta(1),
        )
        builder = x509.CertificateBuilder(
            issuer.name,
            self.name,
            self.key.public_key(),
            x509.random_serial_number(),
            now - day,
            now + day,
        ).add_extension(x509.BasicConstraints(not hosts, None), critical=True)
        if hosts:
            names = x509.SubjectAlternativeName(list(map(x509.DNSName, hosts)))
            builder = builder.add_extension(names, critical=False)
        if issuer_at:
            place = x509.UniformResourceIdentifier(issuer_at)
            access = x509.AccessDescription(
                x509.oid.AuthorityInformationAccessOID.CA_ISSUERS, place
            )
            builder = builder.add_extension(x509.AuthorityInformationAccess([access]), False)
        self.certificate = builder.sign(issuer.key, hashes.SHA256())

    def published(self, encoding=DER):
        return self.certificate.public_bytes(encoding)

    def write(self, path):
        unlocked = (PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        path.write_bytes(self.published(PEM) + self.key.private_bytes(*unlocked))
        return path

    def context(self, path):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.write(path))
        return context
