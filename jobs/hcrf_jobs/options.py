"""Options that several commands share. A command takes a group through its `**options`."""

import inspect
from collections.abc import Callable
from dataclasses import Field, fields
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from hcrf import InputError, Settings

Data = Annotated[
    list[str],
    typer.Argument(help="Files, folders, globs or object-store URIs.", show_default=False),
]
ModelOption = Annotated[
    str, typer.Option(help="A model file, or an MLflow URI such as models:/weather@champion.")
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
MinConfidence = Annotated[
    float | None,
    typer.Option(
        help="Leave fields below it unlabelled; 0 always gives the best known label.",
        show_default="leave alone what is likelier none of the labels",
    ),
]
Independent = Annotated[
    bool, typer.Option("--independent", help="Label each row without evidence from its source.")
]
SchemaOption = Annotated[
    str | None,
    typer.Option(help="A TOML file that describes the labels, their types and the sources."),
]
Init = Annotated[str | None, typer.Option(help="A model whose weights to start from.")]


def _option(name: str, kind: Any, help: str, group: str, **more: Any) -> inspect.Parameter:
    """Declare an option. It is None when it is not given, so that the API's default applies."""
    more.setdefault("show_default", False)
    option = typer.Option(help=help, rich_help_panel=group, **more)
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _setting(setting: Field[Any], several: bool) -> inspect.Parameter:
    kind, help, default = setting.type, setting.metadata["help"], setting.default
    kind = kind if get_origin(kind) is Literal else next(iter(get_args(kind)), kind)
    shown = ("on" if default else "off") if kind is bool else str(default)
    more: dict[str, Any] = {"show_default": default is not None and shown}
    if several and kind is not bool and setting.name != "feature_file":
        name = "|".join(get_args(kind)) or getattr(kind, "__name__", "").upper()
        more |= {"metavar": f"{name},...", "callback": _splitter(str if get_args(kind) else kind)}
        kind = list[str]
    return _option(setting.name, kind, help, setting.metadata["group"], **more)


def _splitter(kind: Any) -> Callable[[list[str] | None], list[Any] | None]:
    def split(given: list[str] | None) -> list[Any] | None:
        try:
            return [
                kind(value.strip()) for text in given or () for value in text.split(",")
            ] or None
        except ValueError as error:
            raise typer.BadParameter(str(error)) from None

    return split


SETTINGS = [_setting(setting, False) for setting in fields(Settings)]
SETTINGS_TO_COMPARE = [_setting(setting, True) for setting in fields(Settings)]

RUNNING = [
    _option(
        "workers",
        int,
        "The number of workers; more than 1 uses Ray. By default the input's size decides.",
        "Running",
    ),
    _option("address", str, "The address of a Ray cluster to use.", "Running"),
]
TRACKING = [_option("track", bool, "Log the run to MLflow.", "Running")]

READING = [
    _option("id_column", str, "The column of row ids.", "Tables"),
    _option("source_column", str, "The column that says which site a row is from.", "Tables"),
    _option("text_column", str, "The column of raw strings.", "Tables"),
    _option("exclude", list[str], "A column that is not a field. Repeatable.", "Tables"),
    _option(
        "rename", list[str], "Give a column another label. Repeatable.", "Tables", metavar="OLD=NEW"
    ),
    _option("header", bool, "Whether the first row is a header.", "Tables"),
    _option("separator", str, "The character between cells, or `tab`.", "Tables"),
    _option(
        "encoding", str, "The encoding of text files that are not UTF-8, such as cp1252.", "Tables"
    ),
    _option("sheet", str, "The sheet of a workbook, or the number of a page's table.", "Tables"),
    _option(
        "records", str, "The path of the records in JSON or XML, such as data.items.", "Tables"
    ),
]


def takes(*groups: list[inspect.Parameter]) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add groups of options to a command. It receives those that were given."""
    shared = [parameter for group in groups for parameter in group]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        def run(**arguments: Any) -> None:
            for parameter in shared:
                if arguments[parameter.name] in (None, []):
                    del arguments[parameter.name]
            if "exclude" in arguments:
                arguments["exclude"] = tuple(arguments["exclude"])
            if "rename" in arguments:
                arguments["rename"] = dict(map(_renaming, arguments["rename"]))
            command(**arguments)

        own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        run.__doc__, run.__name__ = command.__doc__, command.__name__
        run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        run.__annotations__ = {
            parameter.name: parameter.annotation for parameter in [*own, *shared]
        }
        return run

    return decorate


def _renaming(text: str) -> tuple[str, str]:
    old, _, new = text.partition("=")
    if not old or not new:
        raise InputError(f"--rename takes OLD=NEW, not {text!r}.")
    return old, new
