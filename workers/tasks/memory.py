"""Handing freed memory back to the system."""

import ctypes


def give_back_memory() -> None:
    """A worker keeps what it frees, for the next photograph. What a look at a camera took, it seldom needs again."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # only glibc keeps it, and only glibc has this
        trim(0)
