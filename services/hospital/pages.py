"""The administrator's page of cameras, PACS and identifier systems."""

from apiflask import APIBlueprint
from flask import render_template

from retinaq.services.access.accounts import named_sites
from retinaq.services.hospital.senders import list_senders
from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.messages.destinations import list_destinations
from retinaq.services.messages.pacs.address import OWN_TITLE
from retinaq.services.worklist.episodes import find_episode
from retinaq.shared.database.messages import Audience, Event, subscriptions
from retinaq.shared.outbox import listeners

blueprint = APIBlueprint("hospital_pages", __name__, template_folder="templates", enable_openapi=False)


@blueprint.app_template_global()
def has_pacs(episode_id: int) -> bool:
    """Whether the case's letter offers to send it to one."""
    with backend().database.read() as connection:
        return bool(listeners(connection, Event.CASE_REPORT, find_episode(connection, caller(), episode_id).site_id))


@blueprint.get("/hospital")
@requires(Permission.ADMINISTER)
def hospital() -> str:
    with backend().database.read() as connection:
        return render_template(
            "hospital.html",
            own_title=OWN_TITLE,
            senders=list_senders(connection),
            archives=list_destinations(connection, subscriptions.c.audience == Audience.PACS),
            sites=named_sites(connection, caller()),
        )
