"""Evaluates the expressions of a spec from a whitelist of syntax. Each means what it would in Python."""

import ast
import difflib
import math
import operator
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from ..spec.problems import Fault, shown, suggest
from .activations import CONSTANTS

MAX_LENGTH = 400
MAX_MAGNITUDE = 10**15
MAX_ITEMS, MAX_LIST_DEPTH = 1_000, 4
SYNTAX = "Expressions have numbers, names, arithmetic, comparisons, and, or, not, `a if c else b`, [i], min and max."

FUNCTIONS: dict[str, Callable[..., Any]] = {each.__name__: each for each in (min, max, int, float, round, abs, len)}
BOOLEANS = {"true": True, "false": False}
ARITHMETIC: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
COMPARISONS: dict[type, Callable[..., bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
STRUCTURE = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Subscript, ast.Tuple, ast.Name, ast.Load)
ALLOWED = (*STRUCTURE, ast.And, ast.Or, ast.Not, *ARITHMETIC, *COMPARISONS)


class TomlSpelling(ast.NodeTransformer):
    """Reads `true`, `false` and `[3, 5]` as Python's booleans and tuples."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(BOOLEANS[node.id]) if node.id in BOOLEANS else node

    def visit_List(self, node: ast.List) -> ast.expr:
        return ast.Tuple([self.visit(item) for item in node.elts], ast.Load())


@lru_cache(maxsize=4096)
def parse(text: str) -> ast.expr:
    """The checked syntax tree. It is shared, so copy it before changing it."""
    if len(text) > MAX_LENGTH:
        raise Fault(f"the expression is longer than the limit of {MAX_LENGTH} characters", "Name its parts as params.")
    try:
        if set(text) & set("'\"\\"):
            raise SyntaxError
        tree: ast.expr = TomlSpelling().visit(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise Fault(f"{shown(text)} is not an expression", SYNTAX) from None
    for node in ast.walk(tree):
        is_number = isinstance(node, ast.Constant) and isinstance(node.value, int | float)
        is_call = isinstance(node, ast.Call) and getattr(node.func, "id", None) in FUNCTIONS
        if not (is_number or is_call or isinstance(node, ALLOWED)):
            raise Fault(f"{shown(text)} uses syntax that expressions do not have", SYNTAX)
    return tree


@lru_cache(maxsize=4096)
def names_in(text: str) -> frozenset[str]:
    return names_under(parse(text))


def names_under(tree: ast.AST) -> frozenset[str]:
    called = {id(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)}
    return frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and id(node) not in called)


def evaluate(text: str, values: Mapping[str, Any]) -> Any:
    for name in sorted(names_in(text) - values.keys() - CONSTANTS.keys()):
        fix = suggest(name, values, "The names here are")
        if not close_to(name, values) and close_to(name, CONSTANTS):
            fix = suggest(name, CONSTANTS)
        raise Fault(f"unknown name `{name}` in {shown(text)}", fix)
    try:
        return value_of(parse(text), values)
    except (ArithmeticError, IndexError, TypeError, ValueError, RecursionError) as error:
        raise Fault(f"{shown(text)} cannot be worked out: {error}", "Check the values that it uses.") from None


def close_to(name: str, names: Iterable[str]) -> bool:
    return bool(difflib.get_close_matches(name.lower(), names, n=1))


def value_of(node: ast.expr, values: Mapping[str, Any]) -> Any:
    def of(child: ast.expr) -> Any:
        return value_of(child, values)

    match node:
        case ast.Constant(value):
            return bounded(value)
        case ast.Name(name):
            return values[name] if name in values else CONSTANTS[name]
        case ast.Tuple(items):
            return bounded_list(tuple(map(of, items)))
        case ast.Subscript(sequence, index):
            return of(sequence)[of(index)]
        case ast.IfExp(test, body, otherwise):
            return of(body) if of(test) else of(otherwise)
        case ast.UnaryOp(ast.Not(), operand):
            return not of(operand)
        case ast.UnaryOp(op, operand):
            return ARITHMETIC[type(op)](of(operand))
        case ast.BinOp(left, op, right):
            first, second = bounded(of(left)), bounded(of(right))
            if isinstance(op, ast.Pow) and abs(second) > 64:
                raise ValueError("the exponent is past the limit of 64")
            return bounded(ARITHMETIC[type(op)](first, second))
        case ast.BoolOp(op, operands):
            for operand in operands:
                if bool(result := of(operand)) == isinstance(op, ast.Or):
                    break
            return result
        case ast.Compare(left, ops, rights):
            pairs = zip(ops, [left, *rights], rights, strict=False)
            return all(COMPARISONS[type(op)](of(first), of(second)) for op, first, second in pairs)
        case ast.Call(ast.Name(name), arguments):
            if name == "round" and len(arguments) > 1:
                raise ValueError("round takes one number")
            return FUNCTIONS[name](*map(of, arguments))
    raise AssertionError(node)


def bounded(number: Any) -> int | float:
    if not isinstance(number, int | float):
        raise TypeError("arithmetic needs real numbers")
    if abs(number) > MAX_MAGNITUDE or math.isnan(number):
        raise ValueError(f"a number is past the limit of {MAX_MAGNITUDE:.0e}")
    return number


def bounded_list(items: tuple[Any, ...]) -> tuple[Any, ...]:
    """Lists of lists could otherwise grow a hundredfold with each parameter."""
    level, count = items, 0
    for _ in range(MAX_LIST_DEPTH):
        count += len(level)
        if count > MAX_ITEMS:
            raise Fault(f"a list holds more than the limit of {MAX_ITEMS:,} items", "Shorten it.")
        if not (lists := [item for item in level if isinstance(item, tuple)]):
            return items
        level = tuple(item for inner in lists for item in inner)
    raise Fault(f"lists nest deeper than the limit of {MAX_LIST_DEPTH}", "Flatten them.")
