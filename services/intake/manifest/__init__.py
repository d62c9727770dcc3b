"""A camp's spreadsheet of patients, read as people really save it and matched to their files."""

from retinaq.services.intake.date_order import DateOrder
from retinaq.services.intake.manifest.enclosed import Enclosed, find_enclosed, read_enclosed
from retinaq.services.intake.manifest.matching import Matches, match
from retinaq.services.intake.manifest.rows import Manifest, read_manifest

__all__ = ["DateOrder", "Enclosed", "Manifest", "Matches", "find_enclosed", "match", "read_enclosed", "read_manifest"]
