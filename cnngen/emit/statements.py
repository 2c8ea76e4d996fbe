"""Compound statements, written as a linter would have them."""

import ast

from .text import INDENT, indented


def if_statement(condition: str, body: list[str]) -> list[str]:
    """Nothing for an empty body. A body that is one `if` itself is merged with this one."""
    if not body:
        return []
    head, *rest = body
    if head.startswith("if ") and all(line.startswith(INDENT) for line in rest):
        tests = [ast.parse(text, mode="eval").body for text in (condition, head[len("if ") : -len(":")])]
        return [f"if {ast.unparse(ast.BoolOp(ast.And(), tests))}:", *rest]
    return [f"if {condition}:", *indented(body)]
