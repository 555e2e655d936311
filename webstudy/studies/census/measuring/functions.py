"""Finds and calls a function of the user's, which `py:module.function` names."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from inspect import signature
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from webstudy.runs.errors import CannotContinue

if TYPE_CHECKING:
    from webstudy.algebra import Page


@dataclass(frozen=True)
class Module:
    """A module as it was when the run began.

    Its source travels to the workers. So they need no copy of it, and never run an older one.
    """

    name: str
    package: str
    file: str
    source: str
    folders: tuple[str, ...]
    """Where the modules that it imports may lie, besides the installed ones."""

    @property
    def digest(self) -> str:
        return sha256(self.source.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Function:
    """A function that `find_function` has checked. It can be pickled."""

    module: Module
    name: str

    def load(self) -> Callable[["Page"], object]:
        """Gives the function itself, or raises `CannotContinue` if this process cannot load it."""
        try:
            function: Callable[[Page], object] = getattr(_loaded(self.module), self.name)
        except (Exception, SystemExit) as error:
            why = f"{type(error).__name__}: {error}"
            raise CannotContinue(f"cannot load {self.module.name}.{self.name} ({why})") from None
        return function


def find_function(path: str, beside: Path) -> Function:
    """Looks in the folder `beside`, in the current one, and then among the installed modules.

    It raises ValueError unless the function is there, and takes one argument.
    """
    module_name, _, name = path.strip().replace(":", ".").rpartition(".")
    if not module_name or not all(map(str.isidentifier, [*module_name.split("."), name])):
        raise ValueError("it must be written as py:module.function")
    function = Function(_find_module(module_name, (str(beside.resolve()), str(Path.cwd()))), name)
    try:
        signature(function.load()).bind(None)
    except CannotContinue as error:
        raise ValueError(str(error)) from None
    except TypeError:
        raise ValueError(f"{name} must be a function that takes one argument, the page") from None
    return function


def _find_module(name: str, folders: tuple[str, ...]) -> Module:
    for folder in folders:
        file = Path(folder, *name.split(".")).with_suffix(".py")
        if file.is_file():
            source = file.read_text(encoding="utf-8-sig")
            return Module(name, name.rpartition(".")[0], str(file), source, folders)
    _search_in(folders)
    try:
        spec: Any = find_spec(name)
        source = spec.loader.get_source(name)
    except (ImportError, AttributeError):
        source = ""
    if not source:
        raise ValueError(f"there is no {name}.py beside the file or here, and none is installed")
    return Module(name, spec.parent, spec.origin, source, folders)


@cache
def _loaded(module: Module) -> ModuleType:
    _search_in(module.folders)
    # Under its own name it could take the place of a module that we use, such as `statistics`.
    loaded = ModuleType(f"webstudy_measures_{module.digest}")
    loaded.__file__ = module.file
    loaded.__package__ = module.package
    sys.modules[loaded.__name__] = loaded
    exec(compile(module.source, module.file, "exec"), vars(loaded))
    return loaded


def _search_in(folders: tuple[str, ...]) -> None:
    sys.path += [folder for folder in folders if folder not in sys.path]
