"""What the grading network is taught to read from its embedding, in the order of its outputs."""

from enum import StrEnum

GRADER_SIDE = 512


class OtherDisease(StrEnum):
    VEIN_OCCLUSION = "vein occlusion"
    MACULAR_DEGENERATION = "macular degeneration"
    GLAUCOMA = "glaucoma"
    LASER_SCARS = "laser scars"

    def named_in(self, findings: tuple[str, ...]) -> bool:
        word = "laser" if self is OtherDisease.LASER_SCARS else self.value
        return any(word in finding for finding in findings)


GRADE = slice(0, 4)  # logits of "grade above 0" to "grade above 3"
DME = slice(4, 6)  # of "risk above 0" and "risk above 1"
OTHER = slice(6, 6 + len(OtherDisease))
OUTPUTS = OTHER.stop
