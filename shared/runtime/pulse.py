"""How a process tells its supervisor that it is not stuck: it touches a file."""

import os

PULSE_VARIABLE = "RETINAQ_PULSE_FILE"


def pulse() -> None:
    if path := os.environ.get(PULSE_VARIABLE):
        os.utime(path)
