"""Serializes live modules, functions and tensors for a worker."""

import inspect
import linecache
import marshal
import operator
import pickle
import sys
import sysconfig
import types
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import cloudpickle

from kernelpair.model.errors import InputError
from kernelpair.model.pair import Program, ProgramKind, Source

_INSTALLATION_DIRECTORIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def describe_live_object(target: Any) -> Program:
    """Return the name of `target` and, for display, the file or notebook cell that defines it."""
    code = getattr(inspect.unwrap(getattr(target, "forward", target)), "__code__", None)
    name = getattr(target, "__name__", type(target).__name__)
    path = code.co_filename if code else name
    text = "".join(linecache.getlines(path)) or f"# The source of {name} is not available.\n"
    return Program(Source(path, text), name if name.isidentifier() else "function", ProgramKind.LIVE)


def serialize_objects(objects: Mapping[str, Any], file: BinaryIO) -> None:
    """Write `objects`, then the search path and sources needed to load them, then the offset of those."""
    user_module_names = {_get_user_module_name(target) for target in objects.values()} - {None, "__main__"}
    modules_by_value = [
        sys.modules[name] for name in user_module_names - cloudpickle.list_registry_pickle_by_value() if name
    ]
    for module in modules_by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        pickler = _Pickler(file)
        pickler.dump(dict(objects))
        metadata_offset = file.tell()
        search_path = [str(Path(directory).absolute()) for directory in sys.path]
        pickle.dump((search_path, pickler.sources), file)
        file.write(metadata_offset.to_bytes(8))
    except (TypeError, AttributeError, RuntimeError, pickle.PicklingError) as error:
        raise InputError(
            f"These objects cannot be sent to a worker: {error}. Profile their file instead."
        ) from error
    finally:
        for module in modules_by_value:
            cloudpickle.unregister_pickle_by_value(module)


def _get_user_module_name(target: Any) -> str | None:
    """Return the name of the user's module that defines `target`, or None for an installed library.

    That module is pickled by value, because its file may have changed since it was imported.
    """
    name = getattr(target, "__module__", None)
    file = getattr(sys.modules.get(name or ""), "__file__", None) or ""
    return (
        name
        if name in sys.modules and not file.startswith(_INSTALLATION_DIRECTORIES) and not _is_library(name)
        else None
    )


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in ("torch", "triton", "builtins", "functools")


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self.sources: dict[str, str] = {}
        self._storages: dict[tuple[int, object], Any] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):
            # cloudpickle would drop the file name, which Triton needs to find a kernel's source.
            if (path := value.co_filename) not in self.sources:
                self.sources[path] = "".join(linecache.getlines(path))
            return marshal.loads, (marshal.dumps(value),)
        if type(value).__name__ in ("TypedStorage", "UntypedStorage"):
            # torch creates a wrapper for each tensor, so pickle alone would separate views of one storage.
            first_wrapper = self._storages.setdefault((value._cdata, getattr(value, "dtype", None)), value)
            if first_wrapper is not value:
                return operator.getitem, ((first_wrapper,), 0)
        if type(value).__name__ != "JITFunction":
            return super().reducer_override(value)
        if _is_library(value.fn.__module__):
            return getattr, (sys.modules[value.fn.__module__], value.fn.__name__)
        # A `JITFunction` contains locks and compiled code, so the worker applies the decorator again.
        options = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
        return _rebuild_jit_function, (
            sys.modules["triton"],
            value.fn,
            {name: getattr(value, name) for name in options},
        )


def _rebuild_jit_function(triton: Any, function: types.FunctionType, options: dict[str, Any]) -> Any:
    # cloudpickle includes only the globals that the bytecode uses, not those in annotations.
    function.__globals__.setdefault("tl", triton.language)
    return triton.jit(function, **options)
