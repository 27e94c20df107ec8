"""The public Python, command and SQL names are those that `api/` lists.

Each listing is read off the running product. A line holds what a caller depends on, and no prose.
"""

import dataclasses
import inspect
import re
import subprocess
import sys
from typing import Literal, get_args, get_origin, get_type_hints, is_typeddict

import click
import pytest

import api_listing
import lance_nd
import nd_arrow_array
from api_listing import check_listing
from lance_nd._cli import main
from lance_nd._cli.native import NativeCommand
from sql_samples import cast

# Each Python version adds special names of its own to a class, so ours have to be picked out.
SPECIAL = re.compile(
    r"__(len|bool|contains|iter|next|(get|set|del)item|call|enter|exit|eq|repr|str|fspath|array"
    r"|reduce|getnewargs)__"
)
PROTOCOL = re.compile(r"__(arrow|datafusion)_\w+__|_repr_\w+_")
REFUSED = (lance_nd.LanceNdError, ValueError)


def parameters(function):
    """Names, kinds and defaults. Annotations print differently in each Python version."""
    given = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in given if each.name != "self"]
    return str(inspect.Signature(bare))


def member_lines(path, kind):
    # A public base has lines of its own.
    bases = [base for base in kind.__mro__[1:] if is_private(base)]
    for name in {name for owner in [kind, *bases] for name in vars(owner)}:
        member = getattr(kind, name)
        if SPECIAL.fullmatch(name):
            yield f"{path}.{name}"
        elif name.startswith("_") and not PROTOCOL.fullmatch(name):
            continue
        elif inspect.isdatadescriptor(member):
            yield f"{path}.{name} property"
        elif not callable(member):
            yield f"{path}.{name} attribute"
        else:
            is_static = isinstance(inspect.getattr_static(kind, name), staticmethod | classmethod)
            yield f"{path}.{name}{parameters(member)}{' static' if is_static else ''}"


def is_private(kind):
    return kind.__module__.startswith("lance_nd") and kind.__name__ not in lance_nd.__all__


def type_text(hint):
    if get_origin(hint) is Literal:
        return " | ".join(map(repr, get_args(hint)))
    if get_args(hint):
        return " | ".join(map(type_text, get_args(hint)))
    return " & ".join(filter(PROTOCOL.fullmatch, vars(hint))) or hint.__name__


def name_lines(path, value, returned):
    if is_typeddict(value):
        yield f"{path} TypedDict"
        for key, hint in get_type_hints(value).items():
            required = " required" if key in value.__required_keys__ else ""
            yield f"{path}[{key!r}]: {type_text(hint)}{required}"
    elif get_origin(value):
        yield f"{path} = {type_text(value)}"
    elif not inspect.isclass(value):
        yield f"{path}{parameters(value)}" if callable(value) else f"{path}: {type(value).__name__}"
    else:
        if issubclass(value, BaseException):
            yield f"{path} subclass of {', '.join(base.__name__ for base in value.__bases__)}"
        elif value in returned:
            yield f"{path} class"
            names = getattr(returned[value], "__dict__", ())
            yield from (f"{path}.{name} attribute" for name in names if not name.startswith("_"))
        else:
            has_constructor = {"__new__", "__init__"} & vars(value).keys()
            yield f"{path}{parameters(value) if has_constructor else ''} class"
        if dataclasses.is_dataclass(value):
            yield from (f"{path}.{field.name} attribute" for field in dataclasses.fields(value))
        yield from member_lines(path, value)


def python_lines(uri):
    with lance_nd.create(uri) as writer:
        writer.write(cast(0))
    table = writer.table
    # The constructors of these take private objects. Some attributes show only on an instance.
    instances = [writer, table, table.scan(), table.points(), lance_nd.sql("SELECT 1")]
    returned = {type(instance): instance for instance in instances}
    for module in lance_nd, nd_arrow_array:
        for name in {*module.__all__, *(name for name in vars(module) if name[0] != "_")}:
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            if module is not lance_nd and value is getattr(lance_nd, name, None):
                yield f"{path} = lance_nd.{name}"
            else:
                yield from name_lines(path, value, returned)


def click_lines(path, command, context):
    arguments = []
    for parameter in command.get_params(context):
        info = parameter.to_info_dict()
        if isinstance(parameter, click.Argument):
            name = parameter.name.upper() + ("..." if parameter.nargs == -1 else "")
            arguments.append(name if parameter.required else f"[{name}]")
            continue
        value = "|".join(info["type"].get("choices", ())) or parameter.metavar or "VALUE"
        details = [
            "" if parameter.is_flag else f"<{value}>",
            "repeatable" if parameter.multiple else "",
            "required" if parameter.required else "",
            f"[default: {info['default']}]" if info["default"] and not parameter.is_flag else "",
        ]
        for flag in parameter.opts + parameter.secondary_opts:
            yield " ".join([path, flag, *details])
    yield " ".join([path, *arguments])


def clap_lines(name):
    command = [sys.executable, "-m", "lance_nd", name, "--help"]
    text = subprocess.check_output(command, text=True)
    path = f"lance-nd {name}"
    yield re.search(r"^Usage: (.*)", text, re.MULTILINE)[1].replace("[OPTIONS]", "")
    flags = r"^ {2,6}(-[-\w]+(?:, --[-\w]+)?)( <\S+>)?"
    _, *entries = re.split(flags, text.partition("\nOptions:")[2], flags=re.MULTILINE)
    assert entries, text
    for names, value, prose in zip(entries[::3], entries[1::3], entries[2::3], strict=True):
        # Only clap's own notes have a line to themselves.
        notes = re.findall(r"^ +(\[(?:default|possible values): .*\])$", prose, re.MULTILINE)
        yield from (" ".join([path, flag, value or "", *notes]) for flag in names.split(", "))


def command_lines():
    root = click.Context(main, **main.context_settings)
    yield from click_lines("lance-nd", main, root)
    for name, command in main.commands.items():
        if isinstance(command, NativeCommand):
            yield from clap_lines(name)
        else:
            yield from click_lines(f"lance-nd {name}", command, click.Context(command, root))


def refusal(query, pattern):
    """The first group of `pattern` in the error that a query gives."""
    with pytest.raises(REFUSED, match=pattern) as raised:
        lance_nd.sql(query).to_arrow()
    return re.search(pattern, str(raised.value))[1]


def option_lines(path, query):
    """`query` gives a statement that sets one option to a word which nothing accepts."""
    for option in refusal(query("nonsense"), r"the options are (.*)").split(", "):
        yield f"{path} option {option}"
        try:
            lance_nd.sql(query(option))
        except REFUSED as error:
            if choices := re.search(r"must be (.*), not .nonsense", str(error)):
                words = re.findall(r"['\"](\w+)['\"]", choices[1])
                yield from (f"{path} option {option} = '{word}'" for word in words)


def table_function_lines(name, uri):
    # A value for each required argument, by the name that the function's syntax gives it.
    values = {
        "uri": f"'{uri}.new'" if name == "nd_write" else f"'{uri}'",
        "paths": f"'{uri.with_name('cast.nc')}'",
        "predicate": "'LAT.values < 0'",
        "query": f"$$SELECT * FROM nd_datasets('{uri}')$$",
        "type": "'float64'",
        "variable": "'depth'",
        "version": "1",
        "since": "1",
        "tag": "'first'",
        "target": f"'{uri}.new'",
        "attributes": "{'units': 'm'}",
        "variables": "'depth'",
    }
    if name == "nd_sample":
        values |= {"variable": "'TEMP'", "query": "'SELECT 0 AS depth'"}
    syntax = refusal(f"SELECT * FROM {name}()", rf"({name}\(.*?\)): ")
    yield f"table {syntax}"
    required = re.match(r"\w+\(([\w, ]*)", syntax)[1].split(", ")
    call = f"SELECT * FROM {name}({', '.join(values[argument] for argument in required)}"
    yield from option_lines(f"table {name}", lambda option: f"{call}, {{'{option}': 'nonsense'}})")
    schema = lance_nd.sql(f"{call})").schema
    extra = [field for field in schema if field.name not in cast(0).variables]
    for position, field in enumerate(extra, start=1):
        column = field.name.replace("_depth", "_<dim>")
        yield f"table {name} column {position} {column}: {sql_type(field.type)}"


def sql_type(arrow):
    """The fields of a struct are the sample's own, and those of a list are named by pyarrow."""
    name = re.match(r"\w+", str(arrow))[0]
    if name == "list":
        return f"list of {sql_type(arrow.value_type)}"
    return name if name == "struct" else str(arrow)


def sql_lines(folder):
    cast(0).to_netcdf(folder / "cast.nc")
    for name, _ in lance_nd._lance_nd.table_functions(True):
        uri = folder / f"{name}.lance"
        lance_nd.ingest(folder / "cast.nc", uri, workers=1)
        lance_nd.open(uri).tag("first")
        yield from table_function_lines(name, uri)

    routines = lance_nd.sql(
        "SELECT routine_name, function_type, syntax_example FROM information_schema.routines "
        "WHERE routine_name ~ '^nd_'"
    )
    for name, kind, syntax in routines.to_pandas().itertuples(index=False):
        yield f"{kind.lower()} {syntax or name}"

    create = "CREATE EXTERNAL TABLE t STORED AS LANCE_ND"
    yield from option_lines(
        f"statement {create.replace(' t ', ' ')}",
        lambda option: f"{create} LOCATION '{uri}' OPTIONS ('{option}' 'nonsense')",
    )


def test_the_python_names(uri):
    check_listing("python", python_lines(uri))


def test_the_commands():
    check_listing("commands", command_lines())


def test_the_sql_names(tmp_path):
    check_listing("sql", sql_lines(tmp_path))


def test_a_listing_fails_on_any_difference_until_it_is_updated(tmp_path, monkeypatch):
    monkeypatch.setattr(api_listing, "FOLDER", tmp_path)
    monkeypatch.setenv(api_listing.UPDATE, "1")
    check_listing("sample", ["g()", "f(a)"])
    assert (tmp_path / "sample.txt").read_text() == "f(a)\ng()\n"

    monkeypatch.delenv(api_listing.UPDATE)
    check_listing("sample", ["f(a)", "g()"])
    for lines, shown in [
        (["f(a)"], "- g()"),
        (["f(b)", "g()"], "- f(a)"),
        (["f(a)", "g()", "h()"], "+ h()"),
    ]:
        with pytest.raises(AssertionError, match="LANCE_ND_UPDATE_API=1") as raised:
            check_listing("sample", lines)
        assert shown in str(raised.value)
