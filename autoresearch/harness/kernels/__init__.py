"""Kernels that can stand in for a function of train.py, on a card where they have proved right and faster.

This module says what they are, and needs no torch. `choice` holds the contest between them and the plain code.
"""

import ast
import importlib
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType


@dataclass(frozen=True)
class Kernel:
    """A kernel that may replace a function of train.py.

    Its module defines `stand_in(plain)`, which returns the replacement, and `largest_error(plain, profile)`, which
    measures how far its results are from those of the plain code.
    """

    name: str
    replaces: str  # the function of train.py
    package: str  # what it needs beside torch
    plain_code: str  # all that it computes, as the shipped train.py has it

    @property
    def module_name(self) -> str:
        return self.name.replace("-", "_")

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(f"{__name__}.{self.module_name}")

    def suits(self, script: Path) -> bool:
        """Return whether the script still has the plain code that this kernel replaces, comments aside.

        If that code has been edited, the kernel would silently undo the edit.
        """
        plain = ast.parse(self.plain_code)
        try:
            edited = ast.parse(script.read_bytes())
        except (SyntaxError, ValueError):  # the trainer will say so
            return False
        shipped, found = _functions(plain), _functions(edited)
        relied_on = _names(plain, ast.Load) - _names(plain, ast.Store) - _parameters(plain) | shipped.keys()
        redefined = _assigned(edited) | found.keys() - shipped.keys()
        return shipped.items() <= found.items() and not relied_on & redefined


CUDNN_WINDOW = Kernel(
    "cudnn-window",
    replaces="window_attention",
    package="nvidia-cudnn-frontend",
    plain_code="""
def visible(query, key, window):
    return (key <= query) & (query - key < window)

def window_attention(window, context, device):
    reach = torch.tensor(window, device=device)
    mask = create_block_mask(lambda row, head, q, k: visible(q, k, reach), None, None, context, context, device=device)
    return lambda q, k, v: flex_attention(q, k, v, block_mask=mask)
""",
)
FUSED_RELU2 = Kernel(
    "fused-relu2",
    replaces="mlp",
    package="triton",
    plain_code="""
def mlp(x, expand, contract):
    hidden = F.relu(F.linear(x, expand))
    return F.linear(hidden * hidden, contract)
""",
)
KERNELS = [CUDNN_WINDOW, FUSED_RELU2]


def _names(tree: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, use)}


def _parameters(tree: ast.AST) -> set[str]:
    return {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}


def _assigned(module: ast.Module) -> set[str]:
    """Return the names that the module assigns outside its functions and classes.

    `F.relu = ...` counts as assigning `F`, but a deeper setting, such as `torch.backends.x = ...`, does not count as
    assigning `torch`.
    """
    names = set()
    for statement in module.body:
        if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names |= _names(statement, ast.Store)
            for node in ast.walk(statement):
                if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                    names.add(ast.unparse(node.value))
    return names


def _functions(module: ast.Module) -> dict[str, list[str]]:
    """Return the syntax of each top-level function by its name, without its annotations and its docstring."""
    definitions = [node for node in module.body if isinstance(node, ast.FunctionDef)]
    functions = {}
    for function in definitions:
        for argument in function.args.args:
            argument.annotation = None
        body = function.body[1:] if ast.get_docstring(function) else function.body
        functions[function.name] = [ast.dump(node) for node in (*function.decorator_list, function.args, *body)]
    return functions
