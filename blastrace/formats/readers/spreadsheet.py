"""The cells of a line of CSV, whatever a spreadsheet has done to it."""

import csv
import re


def cells(text: str) -> list[str]:
    """The first comma, semicolon or tab is the separator. Empty cells at the end are dropped."""
    separator = re.search(r"[,;\t]", text)
    delimiter = separator[0] if separator else ","
    try:
        found = [
            cell.strip().strip('"') for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        ]
    except csv.Error as error:
        raise ValueError(str(error)) from None
    while len(found) > 1 and not found[-1]:
        found.pop()
    if delimiter == ",":
        return found
    return [cell if cell.startswith("(") else cell.replace(",", ".") for cell in found]  # decimal commas
