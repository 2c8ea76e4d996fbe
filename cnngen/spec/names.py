"""Which of a user's names can stand in generated Python."""

import builtins
import keyword
import re
from collections.abc import Container
from itertools import count

from .problems import Fault

# What model.py imports or defines. A clash with a project's scripts is found in the scripts, when they are rendered.
TAKEN_CLASS_NAMES = {
    "F",
    "Tensor",
    "LayerNorm1d",
    "LayerNorm2d",
    "LayerNorm3d",
    "DropPath",
    "Scale",
    "BoxHead",
    "Decode",
}
TAKEN_VARIABLES = {
    *("self", "nn", "torch", "x", "i", "identity", "image", "make_group_norm"),
    *("super", "range", "min", "max", "int", "round"),
}
MODULE_ATTRIBUTES = {
    *("forward", "predict", "train", "eval", "training", "to", "to_empty", "type", "cpu", "cuda", "xpu", "ipu", "mtia"),
    *("float", "double", "half", "bfloat16", "apply", "compile", "zero_grad", "state_dict", "load_state_dict"),
    *("parameters", "buffers", "children", "modules", "extra_repr", "share_memory", "add_module", "requires_grad_"),
    *("dump_patches", "call_super_init", "load_pretrained"),
}
MODULE_METHOD_PREFIXES = ("named_", "register_", "get_", "set_")


def check_identifier(name: object, what: str, taken: set[str]) -> None:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,59}", name):
        fix = "Use up to 60 ASCII letters, digits and underscores, starting with a letter."
        raise Fault(f"{name!r} cannot be {what} in Python", fix)
    if keyword.iskeyword(name) or name in taken:
        raise Fault(f"`{name}` cannot be {what}: Python or the generated code already uses it", "Choose another name.")


def check_class_name(name: str) -> None:
    check_identifier(name, "a class's name", TAKEN_CLASS_NAMES | TAKEN_VARIABLES | set(dir(builtins)))
    # Generated variables are in lower case and settings in capitals, so this keeps a class clear of them all.
    if not name[0].isupper():
        raise Fault(f"`{name}` cannot be a class's name", f"Start it with a capital: `{name[0].upper()}{name[1:]}`.")


def check_variable_name(name: object, what: str) -> None:
    check_identifier(name, what, TAKEN_VARIABLES | {"input", "in_channels", "abs", "len"})
    if str(name)[0].isupper():
        raise Fault(f"`{name}` cannot be {what}: capitals start the names of classes", f"Write `{str(name).lower()}`.")


def check_layer_name(name: object) -> None:
    check_variable_name(name, "a layer's name")
    if name in MODULE_ATTRIBUTES or str(name).startswith(MODULE_METHOD_PREFIXES):
        raise Fault(f"`{name}` cannot be a layer's name: nn.Module already uses it", "Choose another name.")


def free_name(wanted: str, taken: Container[str]) -> str:
    """`wanted`, or else `wanted2`, `wanted3` and so on."""
    return next(name for number in count(1) if (name := f"{wanted}{number if number > 1 else ''}") not in taken)
