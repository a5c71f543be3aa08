"""Signatures spell out every keyword, and agree with the docstrings and the accessor."""

import inspect
import pydoc
import re

import pytest
import xarray as xr

import xsmooth
from xsmooth import plot


def public_functions(namespace, names):
    members = [getattr(namespace, name) for name in names if not name.startswith("_")]
    return [member for member in members if inspect.isfunction(member)]


FUNCTIONS = public_functions(xsmooth, xsmooth.__all__)
PLOTS = [one for one in public_functions(plot, dir(plot)) if one.__module__ == plot.__name__]
every_function = pytest.mark.parametrize(
    "function", FUNCTIONS + PLOTS, ids=lambda one: "plot." * (one in PLOTS) + one.__name__
)


def parameters(function):
    return inspect.signature(function).parameters


def sections(function):
    _, *parts = re.split(r"^(\w[\w ]+)\n-+\n", inspect.getdoc(function), flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def documented(function):
    """Each name under Parameters, with its type and its description."""
    entries = re.findall(
        r"^(\S.*?)(?: : (.*))?\n((?: +.*\n)+)", sections(function)["Parameters"], re.MULTILINE
    )
    return [(name, kind, text) for names, kind, text in entries for name in names.split(", ")]


@every_function
def test_keywords_are_spelled_out(function):
    kinds = {parameter.kind for parameter in parameters(function).values()}
    assert not kinds & {inspect.Parameter.VAR_KEYWORD, inspect.Parameter.VAR_POSITIONAL}


@every_function
def test_each_parameter_is_documented_once(function):
    assert sorted(name for name, _, _ in documented(function)) == sorted(parameters(function))


@every_function
def test_documented_defaults_are_the_real_ones(function):
    for name, kind, text in documented(function):
        default = parameters(function)[name].default
        if stated := re.search(r"default (.+)$", kind):
            assert default == eval(stated[1]), name
        elif pointer := re.fullmatch(r"As in `(?:xsmooth\.)?(\w+)`\.", text.strip()):
            assert default == parameters(getattr(xsmooth, pointer[1]))[name].default, name


@every_function
def test_docstring_has_its_sections(function):
    needed = {"Parameters", "Returns", "See Also", "Examples"}
    assert set(sections(function)) >= (needed if function in PLOTS else needed | {"References"})


@every_function
def test_see_also_names_public_functions(function):
    for names in re.findall(r"^(\S.*?) : ", sections(function)["See Also"], re.MULTILINE):
        for name in names.split(", "):
            assert pydoc.locate("xsmooth." + name.removeprefix("xsmooth.")) in FUNCTIONS + PLOTS


@pytest.mark.parametrize("kind", [xr.DataArray, xr.Dataset, xr.DataTree])
def test_methods_are_the_functions_without_the_data(kind):
    smooth = kind().smooth
    on_data = [function for function in FUNCTIONS if "obj" in parameters(function)]
    for accessor, functions in (smooth, on_data), (smooth.plot, PLOTS):
        names = [name for name in dir(accessor) if inspect.ismethod(getattr(accessor, name))]
        assert {name for name in names if name[0] != "_"} == {one.__name__ for one in functions}
        for function in functions:
            method = getattr(accessor, function.__name__)
            assert method.__doc__ == function.__doc__
            assert [*parameters(method).values()] == [*parameters(function).values()][1:]


def test_help_on_the_accessor_asks_for_no_data():
    text = pydoc.render_doc(xr.DataArray().smooth, renderer=pydoc.plaintext)
    assert re.search(r"lowess\([\s|]*self,[\s|]*dim\b", text)
