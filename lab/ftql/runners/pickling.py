"""Pickling users' games and learners for worker processes, which may not have their code."""

import copyreg
import io
import operator
import pickle
import pkgutil
import sys
import threading
from annotationlib import Format, get_annotations
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import FunctionType, LazyImportType, ModuleType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]
import msgspec

from ftql_protocol.errors import InputError

_LOCK_FACTORIES = {type(factory()): factory for factory in (threading.Lock, threading.RLock)}
_registry_lock = threading.RLock()  # cloudpickle's registry of by-value modules is process-wide

# UNSET names no module, so pickle would search them all, and PettingZoo's raise ImportError.
copyreg.pickle(msgspec.UnsetType, lambda _: (pkgutil.resolve_name, ("msgspec:UNSET",)))


def pickle_by_value(value: object) -> bytes:
    """Pickle `value` with the code of `__main__` and of the user's local modules.

    A module is local if it is in the working directory or in the directory of the script.
    """
    return _pickle(value, include_local_modules=True)


def pickle_for_local_worker(value: object) -> bytes:
    """Pickle by value; if a local module's globals prevent that, the worker imports the module."""
    try:
        return pickle_by_value(value)
    except InputError:
        return _pickle(value, include_local_modules=False)


def _pickle(value: object, *, include_local_modules: bool) -> bytes:
    file = io.BytesIO()
    with _registry_lock, ExitStack() as registrations:
        try:
            _ByValuePickler(file, registrations, include_local_modules).dump(value)
        except (pickle.PicklingError, ImportError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"cannot send the game or learner to a worker process: {error}; create that"
                " object inside the class or function that uses it"
            ) from None
    return file.getvalue()


def _get_local_directories() -> set[Path]:
    directories = {Path.cwd()}
    main_module = sys.modules["__main__"]
    # Under `python -m`, which sets `__spec__`, the main module is usually an installed tool.
    if hasattr(main_module, "__file__") and getattr(main_module, "__spec__", None) is None:
        directories.add(Path(str(main_module.__file__)).resolve().parent)
    return directories


class _ByValuePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Also handles lazy imports, unresolvable annotations, locks and thread pools."""

    def __init__(
        self, file: io.BytesIO, registrations: ExitStack, include_local_modules: bool
    ) -> None:
        super().__init__(file)
        self._registrations = registrations
        self._include_local_modules = include_local_modules
        self._checked_modules = {"__main__"}
        self._register_local_modules()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, LazyImportType):
            imported = value.resolve()
            self._register_local_modules()
            return operator.getitem, ([imported], 0)
        # Threads belong to one process, so each worker gets a new lock or pool.
        if type(value) in _LOCK_FACTORIES:
            return _LOCK_FACTORIES[type(value)], ()
        if type(value) is ThreadPoolExecutor:
            return ThreadPoolExecutor, (value._max_workers,)
        if isinstance(value, type | FunctionType):
            self._register_if_unimportable(value.__module__)
        try:
            return super().reducer_override(value)
        except NameError:
            return self._reduce_with_string_annotations(value)

    def _reduce_with_string_annotations(self, value: Any) -> Any:
        annotate = value.__annotate__
        value.__annotations__ = get_annotations(value, format=Format.STRING)
        try:
            return super().reducer_override(value)
        finally:
            value.__annotate__ = annotate  # restores deferred evaluation

    def _register_local_modules(self) -> None:
        if not self._include_local_modules:
            return
        directories = _get_local_directories()
        for name, module in sys.modules.copy().items():
            if "." in name or name.partition("_")[0] == "ftql":
                continue
            local_paths = [
                f"{directory}/{name}{suffix}"
                for directory in directories
                for suffix in (".py", "/__init__.py")
            ]
            if getattr(module, "__file__", None) in local_paths:
                self._register_module(module)

    def _register_if_unimportable(self, module_name: str) -> None:
        """Cover modules that were loaded from a file's path, as pytest loads test modules."""
        module = sys.modules.get(module_name)
        if module is None or module_name in self._checked_modules:
            return
        self._checked_modules.add(module_name)
        package_name = module_name.partition(".")[0]
        if not any(finder.find_spec(package_name, None) for finder in sys.meta_path):
            self._register_module(module)

    def _register_module(self, module: ModuleType) -> None:
        if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            self._registrations.callback(cloudpickle.unregister_pickle_by_value, module)
