"""Adds the worklist's API and pages to the application."""

from apiflask import APIFlask

from retinaq.services.worklist import api_reading


def install(app: APIFlask) -> None:
    app.register_blueprint(api_reading.blueprint)
