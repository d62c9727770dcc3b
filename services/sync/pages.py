"""The page of what laptops sent that waits for a clinician."""

from apiflask import APIBlueprint
from flask import render_template

from retinaq.services.http.guard import Permission, requires
from retinaq.services.sync.api import shown_proposals

blueprint = APIBlueprint("sync_pages", __name__, template_folder="templates", enable_openapi=False)


@blueprint.get("/proposals")
@requires(Permission.READ)
def proposals() -> str:
    return render_template("proposals.html", page=shown_proposals())
