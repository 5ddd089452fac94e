"""The variables of a design formula, and how the formula uses each."""

import ast
import re
from collections.abc import Collection
from enum import Enum, auto
from typing import Any

lazy import formulaic
lazy from formulaic.errors import FormulaicError
lazy from formulaic.transforms import TRANSFORMS

from hydroxa.core.errors import InputError

QUOTED_NAME_PATTERN = re.compile(r"`([^`]*)`")
# Group 1 is the name of a called function. Quoted names are matched only so that their content is skipped.
FUNCTION_NAME_PATTERN = re.compile(r"`[^`]*`|(?<![\w.])(\w+)(?=\s*\()")


class VariableUsage(Enum):
    BARE = auto()  # the formula does not determine its type
    CATEGORICAL = auto()  # in C()
    TRANSFORMED = auto()  # in any other function or expression


def list_variables(formula: str, columns: Collection[str] = ()) -> dict[str, VariableUsage]:
    """The formula's variables, sorted by name. The name of a transform is a variable only if it is in `columns`.

    formulaic's `required_variables` omits the arguments of transforms such as bs(), and variables named like one.
    """
    try:
        parsed_formula = formulaic.Formula(formula)
        if not isinstance(parsed_formula, formulaic.SimpleFormula):
            raise InputError(f"design '{formula}': write it as '~ a + b', with nothing before the ~ and no |.")
        variables: dict[str, VariableUsage] = {}
        for term in parsed_formula:
            for factor in term.factors:
                if factor.eval_method.value == "lookup":
                    variables.setdefault(factor.expr, VariableUsage.BARE)
                elif factor.eval_method.value == "python":
                    variables |= _list_expression_variables(factor.expr, columns)
    except (FormulaicError, SyntaxError) as error:
        hint = "Quote a name that has spaces or brackets in `backticks`."
        raise InputError(f"design '{formula}': {str(error).splitlines()[0]} {hint}") from None
    return dict(sorted(variables.items()))


def _list_expression_variables(expression: str, columns: Collection[str]) -> dict[str, VariableUsage]:
    variables: dict[str, VariableUsage] = {}

    def collect_variables(node: ast.AST, usage: VariableUsage) -> None:
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=str(name))]):
                variables[name] = usage
            case ast.Call(func=ast.Name(id="C"), args=[first_argument, *_]):
                collect_variables(first_argument, VariableUsage.CATEGORICAL)
            case ast.Call(func=function):
                for child in ast.iter_child_nodes(node):
                    # A function's name is not a variable, but the object of a method call may be.
                    if child is not function or isinstance(function, ast.Attribute):
                        collect_variables(child, VariableUsage.TRANSFORMED)
            case ast.Name(id=name):
                if name in columns or name not in TRANSFORMS:
                    variables[name] = usage
            case _:
                for child in ast.iter_child_nodes(node):
                    collect_variables(child, VariableUsage.TRANSFORMED)

    python_source = QUOTED_NAME_PATTERN.sub(lambda match: f"Q({match[1]!r})", expression)
    collect_variables(ast.parse(python_source, mode="eval").body, VariableUsage.BARE)
    return variables


def alias_shadowed_transforms(formula: str, columns: Collection[str]) -> tuple[str, dict[str, Any]]:
    """Rename the calls of each transform that a column shadows: with a column named C, `C(x)` becomes `C_(x)`.

    Returns the new formula, and the evaluation context that defines the aliases.
    """
    context = {f"{name}_": TRANSFORMS[name] for name in columns if name in TRANSFORMS}

    def replace_function_name(match: re.Match[str]) -> str:
        alias = f"{match[1]}_"
        return alias if alias in context else match[0]

    return FUNCTION_NAME_PATTERN.sub(replace_function_name, formula), context
