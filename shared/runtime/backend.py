"""The three servers behind every process. Nothing connects until it is used."""

from dataclasses import dataclass
from typing import Self

from retinaq.shared.database.engine import Database
from retinaq.shared.runtime.broker import Broker
from retinaq.shared.runtime.settings import Settings
from retinaq.shared.runtime.store import Store


@dataclass(frozen=True)
class Backend:
    settings: Settings
    database: Database
    store: Store
    broker: Broker

    @classmethod
    def of(cls, settings: Settings) -> Self:
        database = Database(settings.database_url.get_secret_value())
        return cls(settings, database, Store(settings), Broker(settings.redis_url.get_secret_value()))

    def close(self) -> None:
        self.database.close()
        self.broker.close()
