"""The authorities that are trusted, and the completion of a chain that a server sent in part."""

import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import certifi

if TYPE_CHECKING:
    from cryptography.x509 import Certificate
    from OpenSSL.crypto import X509Store

MAX_FETCHES = 4
"""How many issuers' certificates are fetched for one chain."""


class Authorities:
    """The system's authorities, or those of SSL_CERT_FILE and SSL_CERT_DIR, and certifi's."""

    def __init__(self) -> None:
        self._system = ssl.get_default_verify_paths()
        self.file = self._system.cafile or certifi.where()
        """The file that libcurl uses. It would read several anew for each connection."""

    async def complete(self, sent: list[str], fetch: Callable[[str], Awaitable[bytes]]) -> bytes:
        """Finds a way from a server's certificates to any of the authorities, and gives it as PEM.

        Issuers that the server left out are fetched from the addresses in the certificates. If
        there is no way, it gives nothing: a fetched certificate is never trusted for itself.
        """
        chain = [found for pem in sent for found in _certificates_in(pem.encode())]
        asked: list[str] = []
        while chain:
            issuers = self._verified_issuers(chain)
            if issuers:
                return issuers
            url = next((x for each in chain for x in _issuer_urls(each) if x not in asked), None)
            if url is None or len(asked) == MAX_FETCHES:
                break
            asked.append(url)
            chain += _certificates_in(await fetch(url))
        return b""

    def _verified_issuers(self, chain: list["Certificate"]) -> bytes:
        from OpenSSL import crypto

        leaf, *others = map(crypto.X509.from_cryptography, chain)
        try:
            verified = crypto.X509StoreContext(self._store, leaf, others).get_verified_chain()
        except crypto.X509StoreContextError:
            return b""
        issuers = verified[1:] or verified
        return b"".join(crypto.dump_certificate(crypto.FILETYPE_PEM, x) for x in issuers)

    @cached_property
    def _store(self) -> "X509Store":
        from OpenSSL.crypto import X509Store

        store = X509Store()
        store.load_locations(self.file, self._system.capath)
        store.load_locations(certifi.where())
        return store


def _certificates_in(data: bytes) -> list["Certificate"]:
    """Reads the three forms in which authorities publish their certificates."""
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import pkcs7

    with suppress(ValueError, x509.InvalidVersion):
        return [x509.load_der_x509_certificate(data)]
    with suppress(ValueError, x509.InvalidVersion):
        return x509.load_pem_x509_certificates(data)
    with suppress(ValueError, UnsupportedAlgorithm):
        return pkcs7.load_der_pkcs7_certificates(data)
    return []


def _issuer_urls(certificate: "Certificate") -> list[str]:
    from cryptography import x509

    try:
        access = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess)
    except (x509.ExtensionNotFound, x509.DuplicateExtension, ValueError):
        return []
    issuers = x509.oid.AuthorityInformationAccessOID.CA_ISSUERS
    places = (each.access_location.value for each in access.value if each.access_method == issuers)
    return [place for place in places if isinstance(place, str) and place.startswith("http://")]
