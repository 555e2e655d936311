"""The authorities that are trusted, and the completion of a chain that a server sent in part."""

import os
import ssl
import tempfile
import weakref
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import certifi

if TYPE_CHECKING:
    from cryptography.x509 import Certificate
    from OpenSSL.crypto import X509Store

MAX_FETCHES = 4
"""How many issuers' certificates are fetched for one chain."""


class Authorities:
    """The system's authorities, or those of SSL_CERT_FILE and SSL_CERT_DIR, and certifi's."""

    @cached_property
    def file(self) -> str:
        """A file with all of them. libcurl reads a single file once, and anything else often."""
        system = ssl.get_default_verify_paths()
        paths = [Path(name) for name in (system.cafile, certifi.where()) if name]
        if system.capath and (not system.cafile or system.openssl_capath_env in os.environ):
            paths += Path(system.capath).glob("*.[0-9]")
        descriptor, name = tempfile.mkstemp(prefix="webstudy-authorities-", suffix=".pem")
        weakref.finalize(self, Path(name).unlink, missing_ok=True)
        with os.fdopen(descriptor, "wb") as file:
            for path in paths:
                with suppress(OSError):
                    file.write(path.read_bytes() + b"\n")
        return name

    async def complete(self, sent: list[str], fetch: Callable[[str], Awaitable[bytes]]) -> bytes:
        """Fetches the issuers that a server left out, from the addresses in its certificates.

        If they lead to a trusted authority, it gives them and that authority as PEM. Otherwise
        it gives nothing: no fetched certificate is ever trusted for itself.
        """
        chain = [found for pem in sent for found in _certificates_in(pem.encode())]
        asked: list[str] = []
        while chain and len(asked) < MAX_FETCHES:
            url = next((x for each in chain for x in _issuer_urls(each) if x not in asked), None)
            if url is None:
                break
            asked.append(url)
            chain += _certificates_in(await fetch(url))
            issuers = self._verified_issuers(chain)
            if issuers:
                return issuers
        return b""

    def _verified_issuers(self, chain: list["Certificate"]) -> bytes:
        from OpenSSL import crypto

        leaf, *others = map(crypto.X509.from_cryptography, chain)
        try:
            verified = crypto.X509StoreContext(self._store, leaf, others).get_verified_chain()
        except crypto.X509StoreContextError:
            return b""
        return b"".join(crypto.dump_certificate(crypto.FILETYPE_PEM, x) for x in verified[1:])

    @cached_property
    def _store(self) -> "X509Store":
        from OpenSSL.crypto import X509Store

        store = X509Store()
        store.load_locations(self.file)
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
