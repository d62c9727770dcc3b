"""Reading photograph files: what they are, whether they are within the limits, and their pixels."""

from retinaq.shared.photographs.decoding import Decoded, decode
from retinaq.shared.photographs.header import Format, Header, Subject, read_header
from retinaq.shared.photographs.limits import UnreadablePhotograph

__all__ = ["Decoded", "Format", "Header", "Subject", "UnreadablePhotograph", "decode", "read_header"]
