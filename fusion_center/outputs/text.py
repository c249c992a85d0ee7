"""Keeping users' names as text, in formats that would read them as something else."""


def printable(text: str) -> str:
    """XML has no way to write a control character, and a terminal would obey one."""
    return "".join(one if one.isprintable() else " " for one in text)


def no_formula(cell: object) -> object:
    """A spreadsheet runs a cell that begins with one of these, even in quotes."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
