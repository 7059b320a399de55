"""Reading typed values from text, in formats that are decided for a whole column.

A reader analyses each distinct shape of text once, and reads the digits of all the values with
NumPy. It reads a value in every way that it could be meant, and reports clues. The clues of a whole
column decide its format, and the format picks one reading for each value.
"""

from functools import lru_cache

from hcrf.values.booleans import BooleanReader
from hcrf.values.dates import DateReader, DateTimeReader, TimeReader
from hcrf.values.money import MoneyReader
from hcrf.values.numbers import IntegerReader, NumberReader
from hcrf.values.quantities import QuantityReader
from hcrf.values.reader import Reader, Wanted

_READERS: dict[str, type[Reader]] = {
    "integer": IntegerReader,
    "number": NumberReader,
    "boolean": BooleanReader,
    "date": DateReader,
    "time": TimeReader,
    "datetime": DateTimeReader,
    "money": MoneyReader,
    "quantity": QuantityReader,
}


@lru_cache(256)
def reader_for(wanted: Wanted) -> Reader:
    """A reader, which remembers the shapes it has seen. A bad unit or format is a ValueError."""
    return _READERS[wanted.type](wanted)
