"""Works out how many sites can be surveyed at once without running out of file descriptors."""

import logging
import sys
from contextlib import suppress

from webstudy.runs.errors import CannotContinue

logger = logging.getLogger(__name__)

_UNLIMITED = 1000
_RESERVED = 32
# A survey may hold its connection, an idle one, a DNS look-up, and one that is still closing.
_PER_SURVEY = 4


def surveys_at_once(wanted: int) -> int:
    """Gives the number of surveys to run at once, which is `wanted` if the system allows it.

    A `wanted` of 0 asks for as many as is sensible. The process's limit on open files is raised if
    need be, and `CannotContinue` is raised if it leaves no room for even one survey.
    """
    wanted = wanted or _UNLIMITED
    if sys.platform == "win32":
        return wanted
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = _RESERVED + _PER_SURVEY * wanted
    if soft == resource.RLIM_INFINITY or soft >= needed:
        return wanted
    with suppress(ValueError, OSError):
        raised = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        soft = raised
    possible = (soft - _RESERVED) // _PER_SURVEY
    if possible < 1:
        raise CannotContinue(f"only {soft} files may be open at once: raise `ulimit -n`")
    if possible < wanted:
        logger.warning("Surveying %d sites at once, since `ulimit -n` is %d", possible, soft)
    return possible
