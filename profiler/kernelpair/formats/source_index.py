"""Indexes the definitions in a source file without executing it.

Common conventions are recognized with regular expressions, since parsing every file would dominate the time
to scan a large directory. The syntax tree is used only when those conventions are inconclusive.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache

from kernelpair.formats.text import parse_in_chunks
from kernelpair.model.pair import Source

KERNEL_SUFFIX = "New"
_KERNEL_IMPORT = re.compile(r"(?:import|from) +(?:triton|cupy|tilelang|helion|cutlass)\b|cpp_extension")
_KERNEL_DECORATOR = re.compile(r"\b(jit|autotune|kernel)\b")
_KERNEL_FACTORY = re.compile(r"(\w+\.)*(load_inline|load|RawKernel|jit)")
_HARNESS = re.compile(r"_*(test|bench|main$|check|verify|run_(test|bench)|get_(init_)?inputs$|get_args$)")
_COMMON_WRAPPERS = ("kernel_function", "custom_kernel", "triton_kernel_wrapper")


@dataclass(frozen=True)
class Definition:
    name: str
    is_class: bool = False
    parameters: tuple[str, ...] | None = None
    """The required parameters of a call, or None if they cannot be determined."""
    init_parameters: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Node:
    definition: Definition
    used_names: frozenset[str]
    is_kernel: bool = False
    is_callable: bool = True


class SourceIndex:
    def __init__(self, source: Source) -> None:
        self.source = source

    def has_definition(self, name: str) -> bool:
        text = self.source.text
        imported = rf"from \S+ import (?:\([^)]*|.*)\b{name}\b"
        pattern = rf"^(?:[ \t]*(?:def|class) +{name}\b|{name} *(?::[^=\n]+)?=|{imported})"
        return name.isidentifier() and name in text and bool(re.search(pattern, text, re.MULTILINE))

    def has_entry(self, entry: str) -> bool:
        """Return whether the source defines `entry`, or the first part of a name such as `Softmax.apply`."""
        return self.has_definition(entry.partition(".")[0])

    @cached_property
    def has_inputs(self) -> bool:
        return self.has_definition("get_inputs")

    @cached_property
    def classes(self) -> list[str]:
        return re.findall(r"\nclass +(\w+) *[:(]", f"\n{self.source.text}")

    @cached_property
    def functions(self) -> list[str]:
        """The top-level functions, without test harnesses and input generators."""
        names = re.findall(r"\ndef +(\w+) *\(", f"\n{self.source.text}")
        return [name for name in names if not _HARNESS.match(name)]

    @property
    def possibly_replaced_classes(self) -> list[str]:
        """Like `replaced_classes`, but including a reference whose own name may just end in `New`."""
        suffixed = (name for name in reversed(self.classes) if name.endswith(KERNEL_SUFFIX))
        return self.replaced_classes or [name.removesuffix(KERNEL_SUFFIX) for name in suffixed]

    @cached_property
    def replaced_classes(self) -> list[str]:
        """The `X` of each class `XNew` that replaces a reference, in reverse source order."""
        text = self.source.text
        if KERNEL_SUFFIX not in text:
            return []
        matches = re.findall(rf"^(?: *class +(\w+){KERNEL_SUFFIX}\b|(\w+){KERNEL_SUFFIX} *= *\w)", text, re.M)
        names = [defined or assigned for defined, assigned in reversed(matches)]
        if self.has_inputs and not self.uses_kernels:  # a reference's own name may end in New
            return [name for name in names if name in self.classes]
        return names

    @cached_property
    def uses_kernels(self) -> bool:
        return bool(_KERNEL_IMPORT.search(self.source.text))

    @cached_property
    def has_call(self) -> bool:
        return "call(" in self.source.text and bool(
            re.search(r"^ *def call\((self, )?args\)", self.source.text, re.MULTILINE)
        )

    @cached_property
    def is_graph(self) -> bool:
        """Whether the source is unmodified Inductor output."""
        return (
            self.has_call and not self.replaced_classes and self.has_definition("benchmark_compiled_module")
        )

    @cached_property
    def imports(self) -> set[str]:
        return set(re.findall(r"^[ \t]*(?:from|import) +(\w+)", self.source.text, re.MULTILINE))

    @cached_property
    def kernel_candidates(self) -> list[str]:
        """The candidates for the kernel's entry point. If there are several, the user must choose."""
        if self.replaced_classes:
            names = [name for name in self.replaced_classes if name in self.classes] or self.replaced_classes
            return [("Model" if "Model" in names else names[0]) + KERNEL_SUFFIX]
        if wrappers := [
            name for name in _COMMON_WRAPPERS if re.search(rf"(?m)^(def )?{name}\b", self.source.text)
        ]:
            return wrappers[:1]
        return self._select_outermost(self._launcher_names) if self.uses_kernels else []

    @cached_property
    def reference_candidates(self) -> list[str]:
        """The reference candidates: the outermost classes that launch no kernel, or else such functions."""
        non_launchers = self._nodes.keys() - self._launcher_names - set(self.kernel_candidates)
        used_by_launchers = set().union(*(self._nodes[name].used_names for name in self._launcher_names))
        # A kernel's class may derive from the reference, but a function that it calls is its helper.
        names = self._select_outermost(
            {
                name
                for name in non_launchers
                if name not in used_by_launchers or self._nodes[name].definition.is_class
            }
        )
        return [name for name in names if name in self.classes] or names

    @property
    def definitions(self) -> list[Definition]:
        return [node.definition for node in self._nodes.values() if node.is_callable and not node.is_kernel]

    def get_definition(self, name: str) -> Definition:
        return self._nodes[name].definition if name in self._nodes else Definition(name)

    def _select_outermost(self, names: set[str]) -> list[str]:
        nodes = {
            name: node for name, node in self._nodes.items() if name in names and not _HARNESS.match(name)
        }
        inner = {used for name, node in nodes.items() for used in node.used_names if used != name}
        outer = [
            name
            for name, node in nodes.items()
            if name not in inner and node.is_callable and not node.is_kernel
        ]
        return [name for name in outer if not name.startswith("_")] or outer

    @cached_property
    def _launcher_names(self) -> set[str]:
        """The names of the kernels and of all definitions that use one, directly or indirectly."""
        launchers: set[str] = set()
        while (
            new_launchers := {
                name for name, node in self._nodes.items() if node.is_kernel or node.used_names & launchers
            }
            - launchers
        ):
            launchers |= new_launchers
        return launchers

    @cached_property
    def _nodes(self) -> dict[str, _Node]:
        nodes = _parse_nodes(self.source.text, self.uses_kernels)
        if nodes is None:
            # The last class suffices to pair the file, so that the run reports the syntax error and its line.
            return {name: _Node(Definition(name, True), frozenset()) for name in self.classes[-1:]}
        return nodes

    @property
    def is_parsable(self) -> bool:
        return _parse_nodes(self.source.text, self.uses_kernels) is not None

    @property
    def has_init_parameters(self) -> bool:
        """Whether any constructor has a parameter."""
        return bool(re.search(r"def +__init__ *\((?!\s*\w+\s*\))", self.source.text))


@lru_cache(maxsize=16)
def _parse_nodes(text: str, uses_kernels: bool) -> dict[str, _Node] | None:
    """Return the definitions in `text` by name, or None if it has a syntax error.

    The result is cached because the GUI rereads a pair on every selection, and a long file takes a second to
    parse.
    """
    nodes: dict[str, _Node] = {}
    for tree in parse_in_chunks(text):
        if tree is None:
            return None
        for statement in _iterate_top_level(tree.body):
            if node := _create_node(statement, nodes, uses_kernels):
                nodes[node.definition.name] = node
    return nodes


def _iterate_top_level(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if isinstance(statement, ast.If | ast.Try):
            if not (isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test)):
                yield from _iterate_top_level(statement.body + statement.orelse)
        else:
            yield statement


def _create_node(statement: ast.stmt, previous_nodes: dict[str, _Node], uses_kernels: bool) -> _Node | None:
    def find_used_names() -> frozenset[str]:
        return frozenset(node.id for node in ast.walk(statement) if isinstance(node, ast.Name))

    match statement:
        case ast.FunctionDef(name=name, decorator_list=decorators, args=arguments):
            decorator_text = " ".join(map(ast.unparse, decorators))
            is_kernel = uses_kernels and bool(_KERNEL_DECORATOR.search(decorator_text))
            takes_input = bool(arguments.posonlyargs or arguments.args or arguments.vararg)
            if "perf_report" not in decorator_text:
                return _Node(
                    Definition(name, False, _get_required_parameters(statement)),
                    find_used_names(),
                    is_kernel,
                    takes_input,
                )
        case ast.ClassDef(name=name, bases=bases, body=body):
            return _create_class_node(
                name, list(map(ast.unparse, bases)), body, previous_nodes, find_used_names()
            )
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.Attribute(attr="apply")):
            return _Node(Definition(name), find_used_names())
        case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(func=function)) if uses_kernels:
            if _KERNEL_FACTORY.fullmatch(ast.unparse(function)):
                return _Node(Definition(name), frozenset(), is_kernel=True)
    return None


def _create_class_node(
    name: str,
    bases: list[str],
    body: list[ast.stmt],
    previous_nodes: dict[str, _Node],
    used_names: frozenset[str],
) -> _Node:
    methods = {
        node.name: _get_required_parameters(node)[1:] for node in body if isinstance(node, ast.FunctionDef)
    }
    parent = next(
        (previous_nodes[base].definition for base in bases if base in previous_nodes), Definition("")
    )
    parameters = methods.get("forward", methods.get("__call__", parent.parameters))
    if any(base.endswith("Function") for base in bases):  # autograd functions are never instantiated
        return _Node(Definition(name, False, parameters), used_names)
    is_layer = any(re.match(r"(torch\.)?nn\.", base) for base in bases)
    definition = Definition(name, True, parameters, methods.get("__init__", parent.init_parameters))
    return _Node(definition, used_names, is_callable=is_layer or parameters is not None)


def _get_required_parameters(function: ast.FunctionDef) -> tuple[str, ...]:
    positional = function.args.posonlyargs + function.args.args
    return tuple(argument.arg for argument in positional[: len(positional) - len(function.args.defaults)])
