"""The `Constant` class. Each module in this package finds the constants in one kind of file."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constant:
    """A name that is given a literal value: a number, a string, a flag, or arithmetic on or a list of those.

    The name is a variable, an attribute, a parameter or a key. All else in a file is code.
    """

    name: str
    start: int  # the position of the value in the text
    end: int
