from tests.clinics import clinic

__all__ = ["clinic"]
