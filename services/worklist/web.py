"""Adds the worklist's API and pages to the application."""

from apiflask import APIFlask

from retinaq.services.worklist import api_follow_up, api_programme, api_reading, pages


def install(app: APIFlask) -> None:
    for module in (api_reading, api_follow_up, api_programme, pages):
        app.register_blueprint(module.blueprint)
