"""Enumerates single-site mutations of a Triton kernel's AST.

An expression is *data* if it depends on a load or a float literal. Other expressions are indices and masks.
"""

import ast
import copy
import dataclasses

KINDS = ("slight constant", "gross constant", "operator", "mask", "index", "cast")
SLIGHT_CHANGE_RANGE = (0.02, 0.3)
SLIGHT_CHANGE_COUNT = 5
GROSS_FACTORS = (-1.0, 0.0, 0.5, 2.0, 10.0)
FILL_VALUES = ("0.0", "1.0", "float('-inf')", "float('inf')")
NARROW_DTYPES = ("float16", "bfloat16", "float8e4nv", "float8e5", "int32")
DATA_OPERATORS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult}
INDEX_OPERATORS = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.FloorDiv: ast.Mod,
    ast.Mod: ast.FloorDiv,
}
NEGATED_COMPARISONS = {ast.Gt: ast.LtE, ast.GtE: ast.Lt, ast.Eq: ast.NotEq, ast.NotEq: ast.Eq}
FUNCTIONS = {
    "tl.maximum": ("tl.minimum",),
    "tl.minimum": ("tl.maximum",),
    "tl.max": ("tl.min", "tl.sum"),
    "tl.sum": ("tl.max",),
    "tl.exp": ("tl.exp2",),
    "tl.log": ("tl.log2",),
    "tl.sqrt": ("tl.rsqrt",),
    "tl.rsqrt": ("tl.sqrt",),
    "tl.sin": ("tl.cos",),
    "tl.cos": ("tl.sin",),
}
REMOVABLE_FUNCTIONS = ("tl.abs", "tl.sigmoid", "tl.sqrt", "tl.exp", "tl.log", "tl.maximum", "tl.minimum")


def parse_expression(text):
    return ast.parse(text, mode="eval").body


def replace_fields(node, **fields):
    replacement = copy.copy(node)
    vars(replacement).update(fields)
    return replacement


def get_callee(node):
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def add_offset(node, offset):
    return ast.BinOp(node, ast.Add() if offset > 0 else ast.Sub(), ast.Constant(abs(offset)))


class KernelMutator:
    """Each `mutate_*` method yields (kind, replacement node) and leaves its argument unchanged."""

    def __init__(self, kernel, generator):
        self.generator = generator
        parameters = [parameter.arg for parameter in kernel.args.args if not parameter.annotation]
        self.size_names = [name for name in parameters if not name.endswith("_ptr")]
        self.data_names, self.mask_names = set(), set()
        statements = [node for node in ast.walk(kernel) if isinstance(node, ast.stmt) and node is not kernel]
        self.statements = sorted(statements, key=lambda statement: statement.lineno)
        for statement in self.statements:
            if isinstance(statement, ast.Assign) and self.is_data(statement.value):
                self.data_names.add(statement.targets[0].id)
            elif isinstance(statement, ast.Assign) and self.is_mask(statement.value):
                self.mask_names.add(statement.targets[0].id)

    def is_data(self, node):
        return any(
            get_callee(part) in ("tl.load", "tl.zeros", "float")
            or (isinstance(part, ast.Name) and part.id in self.data_names)
            or (isinstance(part, ast.Constant) and isinstance(part.value, float))
            for part in ast.walk(node)
        )

    def is_mask(self, node):
        if isinstance(node, ast.Name):
            return node.id in self.mask_names
        is_boolean = isinstance(node, ast.Compare) or isinstance(getattr(node, "op", None), ast.BitAnd)
        return is_boolean and not self.is_data(node)

    def mutate_node(self, node):
        if self.is_mask(node):
            yield from self.mutate_mask(node)
            return
        callee = get_callee(node)
        if callee in ("tl.arange", "tl.zeros") or isinstance(node, ast.Attribute | ast.Tuple):
            return  # shapes and dtypes, whose mutants do not compile
        if isinstance(node, ast.Call):
            yield from self.mutate_call(node, callee)
        elif isinstance(node, ast.Constant | ast.Name):
            yield from self.mutate_leaf(node)
        else:
            yield from self.mutate_operator(node)
            for field in ("left", "right", "operand", "value", "iter"):
                if hasattr(node, field):
                    for kind, child in self.mutate_node(getattr(node, field)):
                        yield kind, replace_fields(node, **{field: child})
            if isinstance(node, ast.Compare):
                for kind, child in self.mutate_node(node.comparators[0]):
                    yield kind, replace_fields(node, comparators=[child])

    def mutate_leaf(self, node):
        if isinstance(node, ast.Constant) and isinstance(node.value, float):
            for change in self.draw_slight_changes():
                yield "slight constant", ast.Constant(float(f"{node.value * (1 + change) or change:.5g}"))
            for factor in GROSS_FACTORS:
                yield "gross constant", ast.Constant(node.value * factor if node.value else factor)
        elif isinstance(node, ast.Constant):
            yield from (("index", ast.Constant(node.value + offset)) for offset in (-1, 1))
        elif node.id in self.data_names:
            for dtype in NARROW_DTYPES:
                yield "cast", parse_expression(f"{node.id}.to(tl.{dtype}).to({node.id}.dtype)")
        # Block sizes are excluded, so that no loop's step can become 0.
        elif not (node.id.isupper() or node.id.endswith("_ptr")):
            yield from (("index", add_offset(node, offset)) for offset in (-1, 1))
            if node.id in self.size_names:
                yield from (("index", ast.Name(name)) for name in self.size_names)

    def mutate_operator(self, node):
        if isinstance(node, ast.Compare):
            yield "operator", replace_fields(node, ops=[NEGATED_COMPARISONS[type(node.ops[0])]()])
        elif isinstance(node, ast.UnaryOp):
            yield "operator", node.operand
        elif isinstance(node, ast.AugAssign):
            yield "operator", replace_fields(node, op=DATA_OPERATORS[type(node.op)]())
            yield "operator", ast.Assign([node.target], node.value, lineno=node.lineno)
        elif isinstance(node, ast.BinOp):
            kind, table = ("operator", DATA_OPERATORS) if self.is_data(node) else ("index", INDEX_OPERATORS)
            yield kind, replace_fields(node, op=table[type(node.op)]())
            yield kind, node.left

    def mutate_mask(self, node):
        if isinstance(node, ast.Compare):
            for offset in (-1, 1):
                yield "mask", replace_fields(node, comparators=[add_offset(node.comparators[0], offset)])
        elif isinstance(node, ast.BinOp):
            yield "mask", replace_fields(node, op=ast.BitOr())
            for field in ("left", "right"):
                yield "mask", getattr(node, field)
                for kind, child in self.mutate_mask(getattr(node, field)):
                    yield kind, replace_fields(node, **{field: child})

    def mutate_call(self, node, callee):
        arguments = node.args
        if callee == "float":
            yield from (("gross constant", parse_expression(text)) for text in FILL_VALUES)
            return
        if callee == "tl.program_id":
            yield "index", replace_fields(node, args=[ast.Constant(1 - arguments[0].value)])
            return
        if callee.endswith(".to"):
            yield "cast", node.func.value
            for kind, child in self.mutate_node(node.func.value):
                yield kind, replace_fields(node, func=replace_fields(node.func, value=child))
            return
        for name in FUNCTIONS.get(callee, ()):
            yield "operator", replace_fields(node, func=parse_expression(name))
        if callee in REMOVABLE_FUNCTIONS:
            yield "operator", arguments[0]
        if callee == "tl.store":  # the stored value has an implicit factor of 1
            for change in self.draw_slight_changes():
                scaled = ast.BinOp(arguments[1], ast.Mult(), ast.Constant(round(1 + change, 3)))
                yield "slight constant", replace_fields(node, args=[arguments[0], scaled])
        if callee in ("tl.load", "tl.store"):
            yield from self.mutate_access_keywords(node)
        is_masking = callee == "tl.where" and self.is_mask(arguments[0])
        if is_masking:
            yield "mask", arguments[1]
            for text in FILL_VALUES:
                yield "mask", replace_fields(node, args=[*arguments[:2], parse_expression(text)])
        for index, argument in enumerate(arguments[:2] if is_masking else arguments):
            for kind, child in self.mutate_node(argument):
                yield kind, replace_fields(node, args=[*arguments[:index], child, *arguments[index + 1 :]])

    def mutate_access_keywords(self, node):
        """Mutate the keywords of a load or store, which are `mask` and then optionally `other`."""
        if not node.keywords:
            return
        mask, *other = node.keywords
        yield "mask", replace_fields(node, keywords=[])
        for kind, child in self.mutate_mask(mask.value):
            yield kind, replace_fields(node, keywords=[ast.keyword("mask", child), *other])
        for text in FILL_VALUES if other else ():
            yield "mask", replace_fields(node, keywords=[mask, ast.keyword("other", parse_expression(text))])

    def draw_slight_changes(self):
        """Return relative changes of either sign, log-uniform in magnitude over SLIGHT_CHANGE_RANGE."""
        low, high = SLIGHT_CHANGE_RANGE
        return [
            self.generator.choice((-low, low)) * (high / low) ** self.generator.random()
            for _ in range(SLIGHT_CHANGE_COUNT)
        ]


def generate_mutants(pair, generator):
    """Yield every distinct mutant of the kernel of `pair`, which is its only decorated function."""
    (kernel,) = (node for node in ast.parse(pair.source).body if getattr(node, "decorator_list", None))
    mutator, lines, sources = KernelMutator(kernel, generator), pair.source.splitlines(), {pair.source}
    for statement in mutator.statements:
        index = statement.lineno - 1
        for kind, replacement in mutator.mutate_node(statement):
            line = ast.unparse(replacement).splitlines()[0]
            source = "\n".join([*lines[:index], " " * statement.col_offset + line, *lines[index + 1 :], ""])
            if source not in sources:
                name, diff = f"{pair.name}_{len(sources)}", f"{lines[index].strip()}  ->  {line}"
                sources.add(source)
                yield dataclasses.replace(pair, name=name, source=source, kind=kind, diff=diff)
