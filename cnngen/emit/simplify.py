"""Rewrites an expression as a person would, once some of its names are known to be constant."""

import ast
from collections.abc import Mapping
from typing import Any

from ..network.expressions import TomlSpelling, names_under, value_of
from ..spec.problems import Fault


def simplify(text: str, replacements: Mapping[str, str]) -> str:
    """`replacements` gives names their constants, or other names."""
    return ast.unparse(Simplifier(replacements).visit(tree_of(text)))


def tree_of(text: str) -> ast.expr:
    tree: ast.expr = TomlSpelling().visit(ast.parse(text, mode="eval").body)
    return tree


def is_integer(node: ast.expr, value: int) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) is int and node.value == value


class Simplifier(ast.NodeTransformer):
    """Substitutes names, folds constants, and drops what has no effect, such as `* 1`."""

    def __init__(self, replacements: Mapping[str, str]) -> None:
        self.replacements = replacements

    def visit(self, node: ast.AST) -> Any:
        node = super().visit(node)
        if isinstance(node, ast.expr) and not isinstance(node, ast.Constant) and not names_under(node):
            try:
                return tree_of(repr(value_of(node, {})))
            except (ArithmeticError, IndexError, TypeError, ValueError, Fault):
                pass  # in an arm that is never taken
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return tree_of(self.replacements[node.id]) if node.id in self.replacements else node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        node.args = [self.visit(argument) for argument in node.args]
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.value, ast.Tuple):
            return next((item for index, item in enumerate(node.value.elts) if is_integer(node.slice, index)), node)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        left, right = node.left, node.right
        neutral = {ast.Add: 0, ast.Sub: 0, ast.Mult: 1}.get(type(node.op))
        if neutral is not None and is_integer(right, neutral):
            return left
        if neutral is not None and is_integer(left, neutral) and not isinstance(node.op, ast.Sub):
            return right
        if isinstance(node.op, ast.Add) and ast.dump(left) == ast.dump(right):
            return self.visit_BinOp(ast.BinOp(left, ast.Mult(), ast.Constant(2)))
        match node:
            case ast.BinOp(ast.BinOp(inner, ast.Mult(), ast.Constant(int(a))), ast.Mult(), ast.Constant(int(b))):
                return ast.BinOp(inner, ast.Mult(), ast.Constant(a * b))
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if len(node.ops) == 1 and ast.dump(node.left) == ast.dump(node.comparators[0]):
            return ast.Constant(isinstance(node.ops[0], ast.Eq | ast.LtE | ast.GtE))
        if isinstance(node.left, ast.Constant) and len(node.ops) == 1 and isinstance(node.ops[0], ast.Eq | ast.NotEq):
            return ast.Compare(node.comparators[0], node.ops, [node.left])
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        if not all(
            isinstance(value, ast.Compare) or isinstance(getattr(value, "value", 0), bool) for value in node.values
        ):
            return node  # `and` and `or` return an operand, which may be a number
        decisive = isinstance(node.op, ast.Or)
        if any(isinstance(value, ast.Constant) and value.value is decisive for value in node.values):
            return ast.Constant(decisive)
        node.values = [value for value in node.values if not isinstance(value, ast.Constant)] or node.values[:1]
        return node if len(node.values) > 1 else node.values[0]

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.test, ast.Constant):
            return node.body if node.test.value else node.orelse
        return node
