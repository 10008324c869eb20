"""Lists what the stand-in offers and real CuPy lacks: `python -m tests.emulator.conformance`."""

import importlib
import inspect
import re

from .modules import CONTENTS

BY_POSITION = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
CALLS = ("__init__", "__call__", "__dlpack__")


def _real_parameters(function):
    """The names that a real callable takes by position, and those that it takes by keyword."""
    doc = inspect.getdoc(function) or ""
    if embedded := re.match(r"[\w.]+\((.*)\)", doc):  # Cython's signatures are in its docstrings
        items = re.sub(r"\([^()]*\)", "", embedded[1]).split(",")
        names = [item.partition("=")[0].split()[-1] for item in items if item.strip()]
    else:
        signature = str(inspect.signature(function).replace(return_annotation=inspect._empty))
        names = re.findall(r"(?:^\(|, )(\*{0,2}\w+|\*)(?=[:=,)])", signature)
    names = [name for name in names if name != "self"]
    end = next((i for i, name in enumerate(names) if name.startswith("*")), len(names))
    # What goes through **kwargs is named only in the docstring.
    documented = re.findall(r"^\s+(\w+)(?: \(.*\))?:", doc, re.M) if "**kwargs" in names else []
    return names[:end], names + documented


def _constructor(cls):
    """What states a class's parameters: the first `__init__` that names any, else its docstring."""
    for base in cls.__mro__:
        init = vars(base).get("__init__")
        if inspect.isfunction(init) and init.__code__.co_argcount > 1:
            return init
    return cls


def _parameter_differences(path, ours, real, bound):
    parameters = list(inspect.signature(ours).parameters.values())[bound:]
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    positions, keywords = _real_parameters(real) if named else ([], [])
    for place, parameter in enumerate(named):
        if parameter.kind is parameter.POSITIONAL_ONLY:
            continue
        in_place = positions[place : place + 1] == [parameter.name]
        if not (in_place if parameter.kind in BY_POSITION else parameter.name in keywords):
            yield f"{path}({parameter.name})"


def differences(path, ours, real_owner, bound=False):
    """The names and parameters under `path` that `ours` has and its real twin has not."""
    name = path.rpartition(".")[2]
    if not hasattr(real_owner, name):
        yield path
        return
    real = getattr(real_owner, name)
    if inspect.isfunction(ours):
        real = _constructor(real_owner) if name == "__init__" else real
        yield from _parameter_differences(path, ours, real, bound)
    elif inspect.isclass(ours) and ours is not real:
        for member in dir(ours):
            value = getattr(ours, member)
            is_operator = member.startswith("__") and inspect.isfunction(value)
            if member in CALLS or not member.startswith("_"):
                yield from differences(f"{path}.{member}", value, real, bound=True)
            elif is_operator and not hasattr(real, member):
                yield f"{path}.{member}"
    elif type(ours).__name__ == "ufunc" and type(real).__name__ != "ufunc":
        yield f"{path} as a ufunc"


if __name__ == "__main__":
    for module, contents in CONTENTS.items():
        for name, value in contents.items():
            for difference in differences(
                f"{module}.{name}", value, importlib.import_module(module)
            ):
                print(difference)
