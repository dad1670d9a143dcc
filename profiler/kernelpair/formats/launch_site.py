"""Locates and rewrites the block sizes, `num_warps` and `num_stages` of a kernel launch.

A block size is tunable only if the launch still covers all the work: either a loop steps by the block size,
or the grid is derived from it.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from kernelpair.formats.constexpr_analysis import KernelBody, contains_name, find_divisions
from kernelpair.formats.editing import Span, evaluate_integer, find_assigned_values, get_span, replace_spans
from kernelpair.model.errors import InputError
from kernelpair.model.pair import Location
from kernelpair.model.tuning import STAGES, WARPS, Config

_Formatter = Callable[[int], str]
_MAX_RESOLUTION_DEPTH = 4


class LaunchSite:
    def __init__(
        self, texts: Mapping[str, str], definition: Location, site: Location, values: Mapping[str, Any]
    ) -> None:
        """`values` contains the constexprs, `num_warps` and `num_stages` of the recorded launch."""
        self.values = values
        self.block_names: list[str] = []
        self.other_names: list[str] = []
        """Editable constexprs that are not block sizes. They are tuned only on request."""
        self.fixed_reasons: dict[str, str] = {}
        """The reason why each block size that is not in `block_names` cannot be tuned."""
        self._texts, self._definition, self._site = texts, definition, site
        self._edits: dict[str, list[tuple[Span, _Formatter]]] = {}

        self.body = KernelBody(_find_kernel(texts, definition))
        self._tree = ast.parse(texts.get(site.path, ""))
        self._call, grid = _find_launch(self._tree, site, self.body.definition.name)
        self._scopes = [
            node
            for node in ast.walk(self._tree)
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and _contains_line(node, site.line)
        ][::-1]
        self._grid = self._collect_dependencies(grid)
        positional = (
            [] if any(isinstance(argument, ast.Starred) for argument in self._call.args) else self._call.args
        )
        self._arguments = dict(zip(self.body.parameters, positional, strict=False))
        self._arguments |= {keyword.arg: keyword.value for keyword in self._call.keywords if keyword.arg}
        self._autotuned = self._find_autotuned_names()
        self._classify_constexprs()

    def apply_config(self, config: Config) -> dict[str, str]:
        """Return the new text of each file that `config` changes, by path."""
        changes: dict[str, list[tuple[Span, str]]] = defaultdict(list)
        for name, value in config.items():
            if value != self.values[name]:
                for span, format_value in self._edits.get(name, ()):
                    changes[self._site.path].append((span, format_value(value)))
        if self._autotuned and (decorator := self.body.find_decorator("autotune")):
            path, values = self._definition.path, {**self.values, **config}
            configs_node = (
                next((keyword.value for keyword in decorator.keywords if keyword.arg == "configs"), None)
                or decorator.args[0]
            )
            package = ast.unparse(decorator.func).removesuffix("autotune")
            blocks = {name: values[name] for name in self._autotuned if name not in (WARPS, STAGES)}
            config_code = f"[{package}Config({blocks}, {WARPS}={values[WARPS]}, {STAGES}={values[STAGES]})]"
            changes[path].append((get_span(self._texts[path], configs_node), config_code))
        return {
            path: replace_spans(self._texts[path], file_changes) for path, file_changes in changes.items()
        }

    def _find_autotuned_names(self) -> list[str]:
        if not self.body.find_decorator("autotune"):
            return []
        return [name for name in self.values if name not in self._arguments and not self._is_derived(name)]

    def _is_derived(self, name: str) -> bool:
        heuristics = self.body.find_decorator("heuristics")
        dict_nodes = (
            (node for node in ast.walk(heuristics) if isinstance(node, ast.Dict)) if heuristics else ()
        )
        return any(getattr(key, "value", None) == name for dict_node in dict_nodes for key in dict_node.keys)

    def _classify_constexprs(self) -> None:
        integer_names = [name for name, value in self.values.items() if type(value) is int]
        blocks = [name for name in integer_names if self.body.is_block_size(name)]
        for name in integer_names:
            if self._is_derived(name):
                reason = "a heuristic sets it"
            elif name in blocks:
                reason = self._register_block_edits(name, blocks)
            else:
                reason = ""
                self._register_call_edit(name)
            if not reason:
                (self.block_names if name in blocks else self.other_names).append(name)
            elif name in blocks:
                self.fixed_reasons[name] = reason

    def _register_block_edits(self, name: str, blocks: list[str]) -> str:
        """Register the edits for block size `name`. Return why it cannot be tuned, or an empty string."""
        argument = self._arguments.get(name)
        variable = ast.unparse(argument) if isinstance(argument, ast.Name | ast.Attribute) else None
        if variable and any(contains_name(part, variable) for part in self._grid):
            return self._register_definition_edit(name, variable)
        if self._is_read_by_grid(name):
            self._register_call_edit(name)
            return ""
        if self.body.is_loop_step(name):
            self._register_call_edit(name)
            self._register_grid_edits(
                name,
                [block for block in blocks if self.values[block] == self.values[name]],
                must_be_unique=True,
            )
            return ""
        equal_blocks = [
            block
            for block in blocks
            if self.values[block] == self.values[name] and not self.body.is_loop_step(block)
        ]
        is_literal = argument is None or evaluate_integer(self._resolve_value(argument)) is not None
        if (
            is_literal
            and name not in self._autotuned
            and self._register_grid_edits(name, equal_blocks, must_be_unique=False)
        ):
            self._register_call_edit(name)
            return ""
        return "it is not a loop step and the grid does not depend on it, so it may span a whole dimension"

    def _is_read_by_grid(self, name: str) -> bool:
        keys = (node for part in self._grid for node in ast.walk(part) if isinstance(node, ast.Constant))
        is_inductor_grid = isinstance(self._grid[0], ast.Call) and re.fullmatch("[XYZ]BLOCK", name)
        return bool(is_inductor_grid) or any(key.value == name for key in keys)

    def _register_call_edit(self, name: str) -> None:
        text = self._texts[self._site.path]
        if name in self._autotuned:
            return
        if argument := self._arguments.get(name):
            self._edits.setdefault(name, []).append((get_span(text, argument), str))
            return
        # Insert after the last argument and its parentheses, and before a trailing comma or comment.
        arguments: list[ast.expr | ast.keyword] = [*self._call.args, *self._call.keywords]
        last_offset = max(get_span(text, node).end for node in arguments)
        trailing_bytes = text.encode()[last_offset : get_span(text, self._call).end - 1]
        end = (
            last_offset
            + re.sub(rb"#.*", lambda comment: b" " * len(comment[0]), trailing_bytes).rfind(b")")
            + 1
        )
        self._edits.setdefault(name, []).append((Span(end, end), lambda value: f", {name}={value}"))

    def _register_definition_edit(self, name: str, variable: str) -> str:
        literal = self._resolve_value(self._arguments[name])
        if evaluate_integer(literal) != self.values[name]:
            return f"{variable} is computed, and the grid depends on it"
        input_functions = (node for node in self._tree.body if getattr(node, "name", "").startswith("get_"))
        if any(contains_name(function, variable) for function in input_functions):
            return f"{variable} also sets the size of the inputs"
        span = get_span(self._texts[self._site.path], literal)
        if any(span == edited_span for edits in self._edits.values() for edited_span, _ in edits):
            return f"it shares {variable} with another block size, and changes with that"
        self._edits[name] = [(span, str)]
        return ""

    def _register_grid_edits(self, name: str, equal_blocks: list[str], *, must_be_unique: bool) -> bool:
        """Register edits where the grid repeats the value of `name`, as in `cdiv(n, 256)`.

        Block sizes with equal values (`equal_blocks`) are matched to the divisors in source order.
        """
        text, value = self._texts[self._site.path], self.values[name]
        matches = [
            division
            for part in self._grid
            for division in find_divisions(part)
            if evaluate_integer(division[0]) == value
        ]
        matches.sort(key=lambda division: get_span(text, division[0]).start)
        if len(equal_blocks) > 1:
            matches = (
                [matches[equal_blocks.index(name)]]
                if len(matches) == len(equal_blocks) and not must_be_unique
                else []
            )
        for divisor, dividend in matches:
            edits = self._edits.setdefault(name, [])
            edits.append((get_span(text, divisor), str))
            match dividend:  # ceiling division written without cdiv
                case ast.BinOp(op=ast.Add(), right=addend) if evaluate_integer(addend) == value - 1:
                    edits.append((get_span(text, addend), lambda size: str(size - 1)))
                case ast.BinOp(left=ast.BinOp(op=ast.Add(), right=addend), op=ast.Sub()):
                    if evaluate_integer(addend) == value:
                        edits.append((get_span(text, addend), str))
        return bool(matches)

    def _collect_dependencies(self, root: ast.AST) -> list[ast.AST]:
        """Return `root` and, transitively, the definitions of the variables that it uses."""
        parts, frontier = [root], [root]
        for _ in range(_MAX_RESOLUTION_DEPTH):
            name_nodes = (node for part in frontier for node in ast.walk(part) if isinstance(node, ast.Name))
            definitions = (
                definition
                for name in {node.id for node in name_nodes}
                for definition in self._find_definitions(name)
            )
            frontier = [
                definition
                for definition in definitions
                if definition not in parts and evaluate_integer(definition) is None
            ]
            parts += frontier
        return parts

    def _resolve_value(self, node: Any) -> Any:
        for _ in range(_MAX_RESOLUTION_DEPTH):
            if not isinstance(node, ast.Name | ast.Attribute):
                break
            scopes = [
                scope for scope in ast.walk(self._tree) if isinstance(scope, ast.FunctionDef | ast.ClassDef)
            ]
            enclosing_scopes = [scope for scope in reversed(scopes) if _contains_line(scope, node.lineno)]
            if len(definitions := self._find_definitions(ast.unparse(node), enclosing_scopes)) != 1:
                break
            node = definitions[0]
        return node

    def _find_definitions(self, name: str, scopes: list[Any] | None = None) -> list[ast.AST]:
        """Return the definitions of `name` in the innermost scope that has any."""
        for scope in (*(self._scopes if scopes is None else scopes), self._tree):
            is_class = isinstance(scope, ast.ClassDef)
            if is_class != name.startswith("self."):
                continue
            nodes = self._tree.body if scope is self._tree else list(ast.walk(scope))
            definitions: list[ast.AST] = [*find_assigned_values(nodes, name)]
            definitions += (node for node in nodes if isinstance(node, ast.FunctionDef) and node.name == name)
            if is_class:
                definitions += find_assigned_values(scope.body, name.removeprefix("self."))
            if isinstance(scope, ast.FunctionDef) and name in (
                parameters := [argument.arg for argument in scope.args.args]
            ):
                defaults = dict(zip(parameters[::-1], scope.args.defaults[::-1], strict=False))
                return definitions + ([defaults[name]] if name in defaults else [])
            if definitions:
                return definitions
        return []


def _contains_line(node: ast.stmt | ast.expr, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or 0)


def _find_kernel(texts: Mapping[str, str], location: Location) -> ast.FunctionDef:
    nodes = ast.walk(ast.parse(texts.get(location.path, "")))
    definition = next(
        (node for node in nodes if isinstance(node, ast.FunctionDef) and node.lineno == location.line), None
    )
    if "@triton_heuristics" in texts.get(location.path, ""):
        raise InputError("Inductor chooses this kernel's config. Open only the reference, and tune that.")
    if definition is None:
        raise InputError("The kernel's source is not in any of the pair's files.")
    return definition


def _find_launch(tree: ast.Module, site: Location, kernel: str) -> tuple[ast.Call, ast.expr]:
    """Return the call that launches `kernel` at `site`, and its grid expression."""
    launches = []
    for call in (
        node for node in ast.walk(tree) if isinstance(node, ast.Call) and _contains_line(node, site.line)
    ):
        grids = [call.func.slice] if isinstance(call.func, ast.Subscript) else []
        launches += [
            (call, grid)
            for grid in grids or [keyword.value for keyword in call.keywords if keyword.arg == "grid"]
        ]
    if not launches:
        raise InputError(
            f"The launch at {site} is not written as {kernel}[grid](...), so it cannot be edited."
        )
    return max(launches, key=lambda launch: kernel in ast.unparse(launch[0].func))
