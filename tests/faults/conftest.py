from tests.services.conftest import api, clinic

__all__ = ["api", "clinic"]
