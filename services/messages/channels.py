"""The two ways out: a signed POST, and whatever Apprise can reach. Each library is loaded when it is first needed."""

import logging
import ssl
from functools import cache
from typing import TYPE_CHECKING

from retinaq.shared.database.columns import now

if TYPE_CHECKING:
    from apprise import NotifyBase

TIMEOUT_SECONDS = 30
_LONGEST_REASON = 200


class Undelivered(Exception):
    """The destination did not take the message. The text says why, for the log."""


def post_signed(url: str, secret: str, message_id: str, body: str) -> None:
    """As Standard Webhooks lays down. A redirect is a failure: it leads to a place that no administrator named."""
    import httpx
    from standardwebhooks import Webhook

    moment = now()
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, moment, body),
    }
    timeout = httpx.Timeout(TIMEOUT_SECONDS / 2, connect=5)
    try:
        with httpx.stream("POST", url, content=body, headers=headers, timeout=timeout, verify=_trusted()) as answer:
            if not answer.is_success:
                raise Undelivered(f"It answered {answer.status_code}.")
    except httpx.TimeoutException as error:
        raise Undelivered("It did not answer in time.") from error
    except httpx.HTTPError as error:
        raise Undelivered(f"It could not be reached: {error}"[:_LONGEST_REASON]) from error


@cache
def _trusted() -> ssl.SSLContext:
    """Loading the authorities' certificates takes ten times as long as a message."""
    import httpx

    return httpx.create_ssl_context()


def apprise_service(url: str) -> "NotifyBase | None":
    """None if Apprise cannot make sense of the URL. Nothing is looked up or sent."""
    from apprise import Apprise, AppriseAsset

    logging.getLogger("apprise").propagate = False  # its warnings quote addresses and telephone numbers
    # Without the first two, chat messages would show a logo that is fetched from Apprise's own site.
    asset = AppriseAsset(image_url_mask="", image_url_logo="", app_id="retinaq", app_url="", http_redirects=False)
    return Apprise.instantiate(url, asset=asset)


def send_text(url: str, title: str, text: str) -> None:
    from apprise import Apprise

    service = apprise_service(url)
    if service is None:
        raise Undelivered("Apprise does not accept this address.")
    with Apprise(service).notify(text, title, body_format="text", timeout=TIMEOUT_SECONDS) as result:
        if not result:  # Apprise's own words may quote the URL's parts, or what the service made of them
            raise Undelivered("It could not be reached, or did not take the message. Check its address and password.")
