"""Where clinicians read cases, and coordinators see that every sick patient is reached."""

from retinaq.services.worklist.web import install

__all__ = ["install"]
