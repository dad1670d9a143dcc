"""Keeps a file's top-level self-tests and benchmarks from deciding the verdict.

A self-test is a top-level statement that binds no name which a definition or the pair needs, and that uses
the file's own functions or classes, or follows them and asserts, exits or parses the command line. Its
exceptions become notes. It is also stopped at its first kernel launch or benchmark, unless it can reach state
that a definition reads, as a statement that fills a global lookup table does.
"""

import ast
import symtable
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn
from unittest.mock import patch

import torch
import triton.testing
from triton.runtime.jit import JITFunction

from kernelpair.worker.tensors import collect_tensors
from kernelpair.worker.verdicts import VerdictException

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_SCRIPT_NAMES = {"assert_close", "exit", "quit", "SystemExit", "parse_args", "main"}
_GUARD_NAME = "__kernelpair_self_test__"
_run_kernel = JITFunction.run


class _SelfTestStopped(BaseException):
    pass


@dataclass(frozen=True)
class _SelfTest:
    line: int
    shared_names: frozenset[str]
    """Globals that both this statement and the pair can reach."""


def guard_self_tests(
    tree: ast.Module,
    namespace: dict[str, Any],
    entry_names: Container[str] | None,
    report_failure: Callable[[BaseException, int], None],
) -> None:
    """Wrap each self-test of `tree`, which will run in `namespace`.

    `entry_names` are the globals that the pair calls, or None if another file may import any of them.
    `report_failure` takes a self-test's exception and its line.
    """
    self_tests = _find_self_tests(tree, entry_names)
    has_stopped = False

    @contextmanager
    def guard(index: int) -> Iterator[None]:
        nonlocal has_stopped
        self_test = self_tests[index]
        reaches_state = any(_can_hold_tensors(namespace.get(name)) for name in self_test.shared_names)
        try:
            with ExitStack() as stack:
                if not reaches_state:
                    stack.enter_context(patch.object(JITFunction, "run", _stop_launch))
                    stack.enter_context(patch.object(triton.testing, "do_bench", _stop_self_test))
                yield
        except _SelfTestStopped:
            has_stopped = True
        except (Exception, SystemExit, VerdictException) as error:
            is_success = isinstance(error, SystemExit) and not error.code
            if not (is_success or (has_stopped and isinstance(error, NameError))):
                report_failure(error, self_test.line)

    namespace[_GUARD_NAME] = guard
    for index in self_tests:
        (wrapper,) = ast.parse(f"with {_GUARD_NAME}({index}): pass").body
        assert isinstance(wrapper, ast.With)
        for node in ast.walk(wrapper):
            ast.copy_location(node, tree.body[index])
        wrapper.body, tree.body[index] = [tree.body[index]], wrapper


def _stop_self_test(*args: Any, **kwargs: Any) -> NoReturn:
    raise _SelfTestStopped


def _stop_launch(*args: Any, **kwargs: Any) -> Any:
    return _run_kernel(*args, **kwargs) if kwargs.get("warmup") else _stop_self_test()


def _can_hold_tensors(value: object) -> bool:
    """Return whether `value` holds tensors, or is a placeholder that a statement may fill with them."""
    is_empty = value is None or (isinstance(value, list | dict) and not value)
    return is_empty or isinstance(value, torch.nn.Module) or bool(collect_tensors(value))


def _find_self_tests(tree: ast.Module, entry_names: Container[str] | None) -> dict[int, _SelfTest]:
    """Return the self-tests by their index in `tree.body`."""
    candidates = _find_candidates(tree)
    if not candidates:
        return {}
    references = [_find_globals(statement) for statement in tree.body]
    uses: dict[str, set[str]] = {}
    for statement, names in zip(tree.body, references, strict=True):
        for name in _find_bound_names(statement):
            uses.setdefault(name, set()).update(names)
    definitions = [node.name for node in tree.body if isinstance(node, _DEFINITIONS)]
    roots = definitions if entry_names is None else [name for name in uses if name in entry_names]
    needed = _find_reachable(roots, uses)

    self_tests = {}
    for index in candidates:
        bound_names = _find_bound_names(tree.body[index])
        if not (bound_names if entry_names is None else bound_names & needed):
            shared_names = _find_reachable(references[index], uses) & needed & uses.keys()
            self_tests[index] = _SelfTest(tree.body[index].lineno, frozenset(shared_names))
    return self_tests


def _find_candidates(tree: ast.Module) -> list[int]:
    """Return the indices of statements that use a definition, directly or through an earlier candidate."""
    derived_names: set[str] = set()
    indices = []
    for index, statement in enumerate(tree.body):
        if isinstance(statement, _DEFINITIONS):
            derived_names.add(statement.name)
        elif derived_names and not isinstance(statement, ast.Import | ast.ImportFrom):
            nodes = list(ast.walk(statement))
            names = {node.id for node in nodes if isinstance(node, ast.Name)}
            if names & derived_names or any(map(_is_script_node, nodes)):
                derived_names |= _find_bound_names(statement)
                indices.append(index)
    return indices


def _is_script_node(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name in _SCRIPT_NAMES
    return isinstance(node, ast.Assert)


def _find_reachable(roots: Iterable[str], uses: dict[str, set[str]]) -> set[str]:
    reachable, pending = set(), list(roots)
    while pending:
        if (name := pending.pop()) not in reachable:
            reachable.add(name)
            pending += uses.get(name, ())
    return reachable


def _find_bound_names(statement: ast.stmt) -> frozenset[str]:
    """Return the globals that `statement` assigns, including those whose attribute or item it assigns."""
    names = {
        each.get_name()
        for each in _build_table(statement).get_symbols()
        if each.is_assigned() or each.is_imported()
    }
    if isinstance(statement, ast.Assign | ast.AugAssign):
        for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
            while isinstance(target, ast.Attribute | ast.Subscript):
                target = target.value
            names |= {target.id} if isinstance(target, ast.Name) else set()
    return frozenset(names)


def _find_globals(statement: ast.stmt) -> set[str]:
    names, tables = set(), [_build_table(statement)]
    while tables:
        table = tables.pop()
        names |= {each.get_name() for each in table.get_symbols() if each.is_global()}
        tables += table.get_children()
    return names


def _build_table(statement: ast.stmt) -> symtable.SymbolTable:
    return symtable.symtable(ast.unparse(statement), "<statement>", "exec")
