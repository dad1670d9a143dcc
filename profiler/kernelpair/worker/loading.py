"""Executes a user's source as a module, preserving its file name and line numbers."""

import ast
import builtins
import copy
import linecache
import re
import sys
import types
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.abc import Loader as ImportLoader
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from typing import Any

from kernelpair.formats.text import read_source
from kernelpair.model.device import Device
from kernelpair.model.outcome import Blame, Verdict
from kernelpair.model.pair import Location, Pair, ProgramKind, Side, Source
from kernelpair.model.result import Update
from kernelpair.worker.adapters.inductor_kernels import InductorRewrite
from kernelpair.worker.engine_channel import EngineChannel
from kernelpair.worker.implementations.supplied import load_live_objects
from kernelpair.worker.libraries import hash_editable_imports
from kernelpair.worker.self_tests import guard_self_tests
from kernelpair.worker.verdicts import VerdictException
from kernelpair.worker.without_gpu import CudaToCpu

_IMPORT_FAILED = "__kernelpair_import_failed__"


class Loader:
    def __init__(self, channel: EngineChannel, device: Device, outer: "Loader | None" = None) -> None:
        """With `outer`, load another version of that loader's pair, which has the same module names."""
        self.texts: dict[str, str] = {}
        """The user's sources that have been loaded, by path."""
        self.modules: list[types.ModuleType] = outer.modules if outer else []
        self.helpers: dict[str, Source] = {}
        self.kernel_helpers: dict[Source, dict[str, Any]] = {}
        """The namespaces of the helpers that the kernel implementation imported first."""
        self.imported: set[str] = outer.imported if outer else set()
        """The library modules that this process first imported while loading the pair."""
        self.has_built_extension: bool = outer.has_built_extension if outer else False
        self.failed_self_tests: list[tuple[Location, BaseException]] = []
        self._channel, self._outer = channel, outer
        self._modules_before = set() if outer else set(sys.modules)
        self._inductor = InductorRewrite(device.model, self._execute_part)
        self._to_cpu = None if device.is_gpu else CudaToCpu(device.model)
        self._loaded: dict[Source, types.ModuleType] = {}
        self._pair_modules: dict[str, types.ModuleType] = {}
        self._provided_modules: Mapping[str, Source] = {}
        self._directories: list[Path] = []
        self._failed_imports: dict[str, Exception] = {}

    @contextmanager
    def enable_imports(self) -> Iterator[None]:
        """Make the pair's modules and sibling files importable in the block, and unload them afterwards."""
        if self in sys.meta_path:
            yield
            return
        paths, outer = list(sys.path), self._outer
        if outer:
            outer._uninstall()
        self._install()
        try:
            yield
        finally:
            self._uninstall()
            if outer:
                outer._install()
            sys.path[:] = paths

    def provide_modules(self, modules: Mapping[str, Source], directories: Sequence[str]) -> None:
        """Make `modules` importable regardless of their file paths, and add `directories` to `sys.path`."""
        self._provided_modules = modules
        self._directories += map(Path, directories)
        sys.path += directories

    def with_helpers(self, pair: Pair) -> Pair:
        """Return `pair` with the helper modules that it has imported so far."""
        return replace(pair, helpers=pair.helpers | self.helpers) if self.helpers else pair

    def load(
        self, source: Source, side: Side, preset: Mapping[str, Any], entry_names: Container[str]
    ) -> types.ModuleType:
        """Execute `source` once as a module. `entry_names` are the globals that the pair may use."""
        if source not in self._loaded:
            path = Path(source.path)
            if path.is_absolute():
                # Appended last, so that a sibling named `triton.py` or `random.py` shadows no library.
                sys.path.append(str(path.parent))
                self._directories.append(path.parent)
            module = self._loaded[source] = types.ModuleType(f"kernelpair_{side}")
            vars(module).update(preset, __file__=source.path)
            sys.modules[module.__name__] = self._pair_modules[module.__name__] = module
            previous_modules = set(sys.modules)
            try:
                with self._channel.attribute_to(side):
                    self.execute(source, module, entry_names)
            finally:
                self.imported |= sys.modules.keys() - previous_modules - self._pair_modules.keys()
                if self.imported and not self._outer:  # report now, since the pair may hang
                    self.report_libraries()
        return self._loaded[source]

    def load_live(self, pair: Pair, device: str) -> dict[str, Any]:
        if not pair.payload:
            if ProgramKind.LIVE in (pair.reference.kind, pair.kernel.kind):
                cause = "This pair was passed as live objects, so only the calling program can run it again"
                raise VerdictException(Verdict.ERROR, Blame.ENVIRONMENT, cause)
            return {}
        with self._channel.attribute_to(Side.KERNEL):
            return load_live_objects(pair.payload, device, self._register_source)

    def execute_helper(self, source: Source, module: types.ModuleType) -> None:
        name, module.__file__ = module.__name__, source.path
        self.helpers[name] = source
        self._channel.send(Update(helpers={name: source}))
        self._pair_modules[name] = module
        if self._channel.side is Side.KERNEL:
            self.kernel_helpers[source] = vars(module)
        try:
            self.execute(source, module)
        except BaseException:
            del self._pair_modules[name]
            raise

    def execute(
        self, source: Source, module: types.ModuleType, entry_names: Container[str] | None = None
    ) -> None:
        self._register_source(source)
        self._execute_text(source.text, source, module, entry_names)

    def find_failed_import(self, error: BaseException) -> Exception | None:
        """Return the error of the failed import that would have defined the name missing in `error`."""
        if not isinstance(error, NameError) and "NameError" not in str(error):
            return None
        name = re.search(r"(\w+)'? is not defined", str(error))
        return name and (self._failed_imports.get(name[1]) or self._failed_imports.get("*"))

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: types.ModuleType | None = None
    ) -> ModuleSpec | None:
        """Import hook that loads the user's sibling files in the same way as the pair's own files."""
        if name in self._provided_modules:
            source = self._provided_modules[name]
            provided_spec = ModuleSpec(name, _SiblingLoader(source, self))
            if Path(source.path).name == "__init__.py":
                provided_spec.submodule_search_locations = [str(Path(source.path).parent)]
            return provided_spec
        if name in sys.builtin_module_names:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None and any(each.startswith(f"{name}.") for each in self._provided_modules):
            return ModuleSpec(name, None, is_package=True)  # the directory does not exist on this host
        if spec is None or spec.origin is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        package = name.partition(".")[0]
        roots = (directory / entry for directory in self._directories for entry in (package, f"{package}.py"))
        if not any(Path(spec.origin).is_relative_to(root) for root in roots):
            return None
        spec.loader = _SiblingLoader(read_source(Path(spec.origin)), self)
        return spec

    def report_libraries(self) -> None:
        if libraries := self.libraries:
            self._channel.send(Update(libraries=libraries))

    @property
    def libraries(self) -> dict[str, str]:
        return hash_editable_imports(self._modules_before, self._pair_modules)

    def report_skipped_imports(self) -> None:
        for error in self._failed_imports.values():
            if isinstance(error, ModuleNotFoundError) and not str(error.name).startswith(
                ("torch.", "triton.")
            ):
                self._channel.send_note(f"An import that the pair does not use was skipped: {error}.")

    def _install(self) -> None:
        sys.meta_path.insert(0, self)
        sys.path += map(str, self._directories)
        sys.modules |= self._pair_modules
        for path, text in self.texts.items():
            self._register_source(Source(path, text))

    def _uninstall(self) -> None:
        sys.meta_path[:] = [finder for finder in sys.meta_path if finder is not self]
        # A directory with no `__init__.py` is imported as a namespace package, which bypasses this loader.
        parents = {
            name.rsplit(".", depth)[0] for name in self._pair_modules for depth in range(name.count(".") + 1)
        }
        self._pair_modules |= {name: sys.modules.pop(name) for name in parents if name in sys.modules}
        self.imported -= parents
        for directory in map(str, self._directories):
            with suppress(ValueError):
                sys.path.pop(len(sys.path) - 1 - sys.path[::-1].index(directory))
        for path in self.texts:
            linecache.cache.pop(path, None)

    def _import_pair_module(self, name: str, *import_args: Any) -> types.ModuleType:
        """Replace `__import__` for imports in functions, which run while the outer loader is installed."""
        if name in self._pair_modules and "." not in name:
            return self._pair_modules[name]
        if name in sys.modules and name not in self._provided_modules and not any(import_args[3:]):
            return __import__(name, *import_args)
        with self.enable_imports():
            return __import__(name, *import_args)

    def _register_source(self, source: Source) -> None:
        self.texts[source.path] = source.text
        # Triton reads kernel source through linecache. An entry without a modification time is never
        # refreshed, so this text runs even if it is a dataset cell or the file has changed since.
        lines = [f"{line}\n" for line in source.text.split("\n")]
        linecache.cache[source.path] = (len(source.text), None, lines, source.path)

    def _execute_text(
        self, text: str, source: Source, module: types.ModuleType, entry_names: Container[str] | None = None
    ) -> None:
        def record_failure(error: BaseException, line: int) -> None:
            self.failed_self_tests.append((Location(source.path, line), error.with_traceback(None)))

        self.modules.append(module)
        tree = ast.parse(text, source.path)
        guard_self_tests(tree, vars(module), entry_names, record_failure)
        tree.body = [guarded for statement in tree.body for guarded in _defer_import_failure(statement)]
        vars(module)[_IMPORT_FAILED] = self._record_import_failure
        if self._outer:
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import_pair_module}
        self._inductor.apply(tree, module, source)
        if self._to_cpu:
            self._to_cpu.apply(tree, module)
        exec(compile(ast.fix_missing_locations(tree), source.path, "exec", dont_inherit=True), vars(module))

    def _execute_part(self, text: str, source: Source) -> types.ModuleType:
        """Execute `text`, a string literal in `source`, with the line numbers that it has there."""
        module = types.ModuleType(f"kernelpair_part_{len(self.modules)}")
        if (start := source.text.find(text)) < 0:  # the literal contains escape sequences
            self.execute(Source(f"{source.path}[string {len(self.modules)}]", text), module)
        else:
            self._execute_text("\n" * source.text.count("\n", 0, start) + text, source, module)
        return module

    def _record_import_failure(self, name: str) -> None:
        error = sys.exception()
        assert isinstance(error, Exception)
        self._failed_imports[name] = error


class _SiblingLoader(ImportLoader):
    def __init__(self, source: Source, loader: Loader) -> None:
        self._source, self._loader = source, loader

    def exec_module(self, module: types.ModuleType) -> None:
        self._loader.execute_helper(self._source, module)


def _defer_import_failure(statement: ast.stmt) -> list[ast.stmt]:
    """Defer the failure of a top-level import: scraped and generated code has many unused imports."""
    match statement:
        case ast.ImportFrom(module="__future__"):
            return [statement]
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            guarded = []
            for alias in aliases:
                single_import = copy.copy(statement)
                single_import.names = [alias]
                guarded.append(
                    _wrap_in_try(single_import, "ImportError", (alias.asname or alias.name).partition(".")[0])
                )
            return guarded
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.Attribute()):
            # Inductor's aliases of private functions.
            if ast.unparse(statement.value).startswith("torch._C."):
                return [_wrap_in_try(statement, "AttributeError", name)]
    return [statement]


def _wrap_in_try(statement: ast.stmt, error: str, name: str) -> ast.stmt:
    (guard,) = ast.parse(f"try: pass\nexcept {error}: {_IMPORT_FAILED}({name!r})").body
    assert isinstance(guard, ast.Try)
    for node in ast.walk(guard):
        ast.copy_location(node, statement)
    guard.body = [statement]
    return guard
