"""What Calamine does not tell of an .xlsx file: its cells' formats, its formulas and its extent."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from lxml import etree

from hcrf.data.files import File
from hcrf.errors import InputError

# No format, text, and the built-in dates that Excel shows by its user's locale.
_PLAIN = {"General", "@", "mm-dd-yy", "m/d/yy h:mm"}
# openpyxl's list of the built-in formats has these two wrong.
_MENDED = {44: '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', 47: "mm:ss.0"}
_FREE_CELLS = 4_000_000  # Calamine holds every cell between a sheet's first and last.
_FORMULA = re.compile(rb"<c ([^>]*)><f\b(?:[^>]*/>|.*?</f>)(?:<v>([^<]*)</v>)?", re.DOTALL)
_SAFELY = {"resolve_entities": False, "no_network": True}


class Xlsx:
    """The parts of a workbook that is a zip archive of XML."""

    def __init__(self, file: File, content: bytes) -> None:
        self._file = file
        with self._errors():
            self._zip = zipfile.ZipFile(io.BytesIO(content))
        file.check_expansion(sum(part.file_size for part in self._zip.infolist()))
        self.is_xml = "xl/workbook.xml" in self._zip.namelist()
        self.is_open_document = "content.xml" in self._zip.namelist()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (
            zipfile.BadZipFile,
            zlib.error,
            KeyError,
            ValueError,
            EOFError,
            etree.LxmlError,
        ) as error:
            raise InputError(
                f"{self._file.location}: cannot be read as a workbook: {error}"
            ) from None

    def repacked(self) -> bytes:
        """Return the same parts in a new archive. Calamine refuses headers that others accept."""
        stream = io.BytesIO()
        with self._errors(), zipfile.ZipFile(stream, "w") as new:
            for name in dict.fromkeys(self._zip.namelist()):
                new.writestr(name, self._zip.read(name))
        return stream.getvalue()

    def _tree(self, part: str) -> Any:
        return etree.fromstring(self._zip.read(part), etree.XMLParser(**_SAFELY))

    @cached_property
    def _sheets(self) -> dict[str, str]:
        """The part that holds each sheet."""
        links = {
            link.get("Id"): link.get("Target") for link in self._tree("xl/_rels/workbook.xml.rels")
        }
        targets = {
            sheet.get("name"): next(links[v] for k, v in sheet.items() if k.endswith("}id"))
            for sheet in self._tree("xl/workbook.xml").iter("{*}sheet")
        }
        return {name: t[1:] if t.startswith("/") else f"xl/{t}" for name, t in targets.items()}

    def check_extent(self, sheet: str) -> None:
        with self._errors():
            xml = self._zip.read(self._sheets[sheet])
        last = re.match(rb'<c r="([A-Z]+(\d+))"', xml[max(xml.rfind(b'<c r="'), 0) :][:40])
        if last and int(last[2]) * 16_384 > (free := max(_FREE_CELLS, len(xml))):
            letters = max(
                re.findall(rb'<c r="([A-Z]{2,3})\d', xml), key=lambda x: (len(x), x), default=b"Z"
            )
            if int(last[2]) * _column(letters.decode()) > free:
                raise InputError(
                    f"{self._file.location}: sheet {sheet} is nearly all empty up to its cell "
                    f"{last[1].decode()}, which is past the limit. Delete the stray cells."
                )

    def check_formulas(self, sheet: str) -> None:
        """Refuse formulas that have no value, or the 0 that XlsxWriter gives them all."""
        with self._errors():
            xml, book = self._zip.read(self._sheets[sheet]), self._zip.read("xl/workbook.xml")
        found = _FORMULA.findall(xml) if b"<f" in xml else []
        blank = [cell for cell, value in found if not value and b't="str"' not in cell]
        if b'fullCalcOnLoad="1"' in book and all(value == b"0" for _, value in found):
            blank = [cell for cell, _ in found]
        if blank:
            place = re.search(r'r="(\w+)"', blank[0].decode())
            raise InputError(
                f"{self._file.location}: the formula in {place[1] if place else 'a cell'} has "
                "never been calculated. Open the workbook in a spreadsheet program, and save it."
            )

    @cached_property
    def _codes(self) -> list[str | None]:
        """Each style's format code, or None if it shows values plainly."""
        if "xl/styles.xml" not in self._zip.namelist():
            return []
        styles = self._tree("xl/styles.xml")
        numbers = [int(xf.get("numFmtId", 0)) for xf in styles.iterfind("{*}cellXfs/{*}xf")]
        if not any(numbers):
            return []
        from openpyxl.styles.numbers import BUILTIN_FORMATS

        own = {
            int(f.get("numFmtId")): f.get("formatCode")
            for f in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        codes = map((BUILTIN_FORMATS | _MENDED | own).get, numbers)
        return [None if code in _PLAIN else code for code in codes]

    def formats(self, sheet: str) -> Iterator[tuple[int, dict[int, str | None]]]:
        """Yield each row's number from 1, with its cells' format codes by column from 0."""
        with self._errors():
            if not any(self._codes):
                return
            codes, number = {str(i): code for i, code in enumerate(self._codes)}, 0
            for _, row in etree.iterparse(
                self._zip.open(self._sheets[sheet]), tag="{*}row", **_SAFELY
            ):
                number, found, column = int(row.get("r", number + 1)), {}, 0
                for cell in row:
                    column = _column(cell.get("r", "").rstrip("0123456789")) or column + 1
                    found[column - 1] = codes.get(cell.get("s", "0"))
                row.clear()
                yield number, found


def _column(letters: str) -> int:
    """Return a column's number from 1."""
    return sum((ord(letter) - 64) * 26**i for i, letter in enumerate(reversed(letters)))
