"""How to read 03/04/2025. It stands alone so that the command line can offer it without loading the readers."""

from enum import StrEnum


class DateOrder(StrEnum):
    DAY_FIRST = "dmy"
    MONTH_FIRST = "mdy"
