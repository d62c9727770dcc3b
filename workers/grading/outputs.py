"""What the grading network is taught to read from its embedding, in the order of its outputs."""

from retinaq.shared.domain import OtherDisease

GRADER_SIDE = 512


GRADE = slice(0, 4)  # logits of "grade above 0" to "grade above 3"
DME = slice(4, 6)  # of "risk above 0" and "risk above 1"
OTHER = slice(6, 6 + len(OtherDisease))
OUTPUTS = OTHER.stop
