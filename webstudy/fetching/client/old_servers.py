"""Lets libcurl connect to servers that lack secure renegotiation, as browsers do.

libcurl has no option for that, and pycurl's wheels ignore OPENSSL_CONF. So the copy of OpenSSL that
comes in the wheel is asked directly to read our openssl.cnf.
"""

import ctypes
import os
from functools import cache
from importlib import import_module, resources
from typing import Any


@cache
def allow_old_servers() -> None:
    """Does nothing if that OpenSSL is out of reach, or if the rest of the program uses it too."""
    load, pythons = (_loader_in(name) for name in ("pycurl._pycurl", "_ssl"))
    if load is None or _address(load) == _address(pythons):
        return
    load.argtypes = (ctypes.c_char_p, ctypes.c_char_p, ctypes.c_ulong)
    with resources.as_file(resources.files(__package__) / "openssl.cnf") as path:
        load(os.fsencode(path), None, 0)


def _loader_in(module: str) -> Any:
    """Gives CONF_modules_load_file of the OpenSSL that a module uses, or None."""
    try:
        return ctypes.CDLL(import_module(module).__file__).CONF_modules_load_file
    except (AttributeError, ImportError, OSError):
        return None


def _address(function: Any) -> int | None:
    return ctypes.cast(function, ctypes.c_void_p).value
