"""What browsers do for TLS and libcurl does not: fetch missing issuers, and allow old servers."""

import ctypes
import os
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module, resources
from typing import TYPE_CHECKING, Any

import certifi

if TYPE_CHECKING:
    from cryptography.x509 import Certificate
    from OpenSSL.crypto import X509Store

MAX_ISSUER_FETCHES = 4
"""How many issuers' certificates are fetched for one chain."""


class TrustStore:
    """The trusted roots: certifi's, and the system's or those of SSL_CERT_FILE and SSL_CERT_DIR."""

    def __init__(self) -> None:
        self._system = ssl.get_default_verify_paths()
        self.file = self._system.cafile or certifi.where()
        """The file that libcurl uses. It would read several anew for each connection."""

    async def complete_chain(
        self, sent: list[str], fetch: Callable[[str], Awaitable[bytes]]
    ) -> bytes:
        """Completes the chain that a server sent, and gives its verified issuers as PEM.

        A missing issuer is fetched from the URL in the certificate's Authority Information Access.
        If the chain still leads to no trusted root, it gives b"": a fetched certificate is never
        trusted for itself.
        """
        chain = [found for pem in sent for found in _certificates_in(pem.encode())]
        fetched: list[str] = []
        while chain:
            issuers = self._verified_issuers(chain)
            if issuers:
                return issuers
            urls = [url for certificate in chain for url in _issuer_urls(certificate)]
            url = next((each for each in urls if each not in fetched), None)
            if url is None or len(fetched) == MAX_ISSUER_FETCHES:
                break
            fetched.append(url)
            chain += _certificates_in(await fetch(url))
        return b""

    def _verified_issuers(self, chain: list["Certificate"]) -> bytes:
        from OpenSSL import crypto

        try:
            leaf, *others = map(crypto.X509.from_cryptography, chain)
        except crypto.Error:  # OpenSSL cannot read one that was fetched
            return b""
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
    """Reads DER, PEM or PKCS #7, in any of which an authority may publish its certificate."""
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import pkcs7

    with suppress(ValueError, x509.InvalidVersion):
        return [x509.load_der_x509_certificate(data)]
    with suppress(ValueError, x509.InvalidVersion):
        return x509.load_pem_x509_certificates(data)
    with suppress(ValueError, x509.InvalidVersion, UnsupportedAlgorithm):
        return pkcs7.load_der_pkcs7_certificates(data)
    return []


def _issuer_urls(certificate: "Certificate") -> list[str]:
    from cryptography import x509

    try:
        access = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess)
    except Exception:  # it is the server's, and odd extensions raise errors of many types
        return []
    issuers = x509.oid.AuthorityInformationAccessOID.CA_ISSUERS
    places = (each.access_location.value for each in access.value if each.access_method == issuers)
    return [place for place in places if isinstance(place, str) and place.startswith("http://")]


@cache
def allow_legacy_servers() -> None:
    """Lets libcurl connect to servers that lack secure renegotiation.

    libcurl has no option for that, and pycurl's wheels ignore OPENSSL_CONF. So the copy of OpenSSL
    in the wheel is asked directly to read our openssl.cnf. Nothing is done if that copy is out of
    reach, or if the rest of the program uses it too.
    """
    load = _config_loader_of("pycurl._pycurl")
    pythons_own = _config_loader_of("_ssl")
    if load is None or _address(load) == _address(pythons_own):
        return
    load.argtypes = (ctypes.c_char_p, ctypes.c_char_p, ctypes.c_ulong)
    with resources.as_file(resources.files(__package__) / "openssl.cnf") as path:
        load(os.fsencode(path), None, 0)


def _config_loader_of(module: str) -> Any:
    """Gives CONF_modules_load_file of the OpenSSL that a module uses, or None."""
    try:
        return ctypes.CDLL(import_module(module).__file__).CONF_modules_load_file
    except (AttributeError, ImportError, OSError):
        return None


def _address(function: Any) -> int | None:
    return ctypes.cast(function, ctypes.c_void_p).value
