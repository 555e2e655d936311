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
from webstudy.runs.user_files import read_text

if TYPE_CHECKING:
    from webstudy.algebra import Page


@dataclass(frozen=True)
class ModuleSource:
    """A module's source code as it was when the run began.

    It is sent to the workers, so they need no copy of the file and never run an older one.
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
class MeasureFunction:
    """A function that `find_function` has checked. It can be pickled."""

    module: ModuleSource
    name: str

    def load(self) -> Callable[["Page"], object]:
        """Returns the function, or raises `CannotContinue` if this process cannot load it."""
        try:
            function: Callable[[Page], object] = getattr(_execute_module(self.module), self.name)
        except (Exception, SystemExit) as error:
            why = f"{type(error).__name__}: {error}"
            raise CannotContinue(f"cannot load {self.module.name}.{self.name} ({why})") from None
        return function


def find_function(path: str, folder: Path) -> MeasureFunction:
    """Finds the function that `path` names, as in `module.function`.

    It looks in `folder`, in the current folder, and then among the installed modules. Raises
    `ValueError` unless the function is there and takes one argument.
    """
    module_name, _, name = path.strip().replace(":", ".").rpartition(".")
    if not module_name or not all(map(str.isidentifier, [*module_name.split("."), name])):
        raise ValueError("it must be written as py:module.function")
    folders = (str(folder.resolve()), str(Path.cwd()))
    function = MeasureFunction(_find_module(module_name, folders), name)
    try:
        signature(function.load()).bind(None)
    except CannotContinue as error:
        raise ValueError(str(error)) from None
    except TypeError:
        raise ValueError(f"{name} must be a function that takes one argument, the page") from None
    return function


def _find_module(name: str, folders: tuple[str, ...]) -> ModuleSource:
    for folder in folders:
        file = Path(folder, *name.split(".")).with_suffix(".py")
        if file.is_file():
            source = read_text(file)
            return ModuleSource(name, name.rpartition(".")[0], str(file), source, folders)
    _add_to_import_path(folders)
    try:
        spec: Any = find_spec(name)
        source = spec.loader.get_source(name)
    except (ImportError, AttributeError):
        source = ""
    if not source:
        raise ValueError(f"there is no {name}.py beside the file or here, and none is installed")
    return ModuleSource(name, spec.parent, spec.origin, source, folders)


@cache
def _execute_module(module: ModuleSource) -> ModuleType:
    """Runs a module's source, once in each process, and returns the module."""
    _add_to_import_path(module.folders)
    # Under its own name it could shadow a module that we use, such as `statistics`.
    loaded = ModuleType(f"webstudy_measures_{module.digest}")
    loaded.__file__ = module.file
    loaded.__package__ = module.package
    sys.modules[loaded.__name__] = loaded
    exec(compile(module.source, module.file, "exec"), vars(loaded))
    return loaded


def _add_to_import_path(folders: tuple[str, ...]) -> None:
    sys.path += [folder for folder in folders if folder not in sys.path]
