"""XML documents, streamed. No external entity or document type is ever loaded."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from lxml import etree

from hcrf.data.files import File
from hcrf.data.formats.blocks import Text
from hcrf.data.formats.items import Damage, clear_choice, contents_of
from hcrf.data.layout import ReadTask
from hcrf.data.rows import Contents
from hcrf.errors import InputError

Path = tuple[str, ...]

_WRAPPER_DEPTH = 6  # Records are looked for inside at most this many elements.
_SURVEYED = 200_000  # They are looked for among this many first elements.


def inspect(file: File, task: ReadTask) -> Contents:
    text, given = Text(file, task.reading.encoding), task.reading.records
    path = (
        _find_records(text)
        if given is None
        else tuple(filter(None, given.replace("/", ".").split(".")))
    )
    if path[:2] == ("Workbook", "Worksheet") or path[:1] == ("Workbook",):
        raise InputError(f"{file.location}: this is an XML spreadsheet. Save it as .xlsx or CSV.")
    index = ["index"] if path == ("data", "row") else []  # As pandas writes by default.
    return contents_of(file, partial(_records, text, path), task, index)


def _elements(text: Text, tag: str | None = None) -> Iterator[Any]:
    """Yield each element at its end. The parser reads the encoding that the file declares."""
    options = {"remove_comments": True, "remove_pis": True, "resolve_entities": "internal"}
    parser = etree.XMLPullParser(
        tag=tag, no_network=True, load_dtd=False, encoding=text.given and "utf-8", **options
    )
    ending = False
    try:
        for chunk in (
            (chunk.encode() for chunk in text.chunks()) if text.given else _blocks(text.file)
        ):
            parser.feed(chunk)
            yield from (element for _, element in parser.read_events())
        ending = True
        parser.close()
    except etree.XMLSyntaxError as error:
        if "encoding" in error.msg.lower() or "utf-8" in error.msg.lower():
            raise text.not_text(error.lineno or 1) from None
        # The parser ends the elements that are still open, though they are not whole.
        yield from (element for _, element in parser.read_events() if not ending)
        raise Damage(f"the XML is broken: {error.msg}.", "") from None


def _blocks(file: File) -> Iterator[bytes]:
    size = 0
    with file.open() as stream:
        while block := stream.read(1 << 16):
            file.check_expansion(size := size + len(block))
            yield block


def _name(tag: str) -> str:
    return tag.rpartition("}")[2]


def _path(element: Any) -> Path:
    return tuple(_name(each.tag) for each in [element, *element.iterancestors()][::-1])


def _find_records(text: Text) -> Path:
    """Choose among the outermost elements that repeat, preferring those with parts."""
    counts, sizes = Counter[Path](), Counter[Path]()
    with suppress(Damage):  # Reading will report it.
        for _, element in zip(range(_SURVEYED), _elements(text), strict=False):
            path = _path(element)
            counts[path] += 1
            for depth in range(1, min(len(path), _WRAPPER_DEPTH) + 1):
                sizes[path[:depth]] += (depth < len(path)) + len(element.attrib)
    outermost = {
        path: sizes[path]
        for path, count in counts.items()
        if count > 1 and all(counts[path[:depth]] <= 1 for depth in range(1, len(path)))
    }
    if any(outermost.values()):
        return clear_choice(text.file, outermost)
    children = [path for path in counts if len(path) == 2]
    return children[0] if len(children) == 1 else next(iter(counts), ())[:1]


def _records(text: Text, path: Path) -> Iterator[Any]:
    """Yield the elements whose path ends in `path`, or the root if it is empty."""
    for element in _elements(text, f"{{*}}{path[-1]}" if path else None):
        if _path(element)[-len(path) :] == path if path else element.getparent() is None:
            if (value := _value(element)) or element.getparent() is not None:
                yield value
            element.clear()
            while element.getprevious() is not None:
                del element.getparent()[0]


def _value(element: Any) -> Any:
    """Return an element's text, or a dict of its attributes and children."""
    text = element.text or ""
    if len(element) and (text.strip() or any((child.tail or "").strip() for child in element)):
        return "".join(element.itertext()).strip()  # This is prose with some words marked up.
    if not len(element) and not element.attrib:
        return text.strip()
    members: dict[str, list[Any]] = {"": [text.strip()]} if text.strip() else {}
    for name, value in element.attrib.items():
        if "XMLSchema-instance}" not in name:
            members.setdefault(_name(name), []).append(value)
    for child in element:
        members.setdefault(_name(child.tag), []).append(_value(child))
    if members.keys() == {"value"} and _name(element.tag) != "item":  # As Scrapy writes a list.
        return members["value"]
    return {name: values[0] if len(values) == 1 else values for name, values in members.items()}
