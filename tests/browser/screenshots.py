"""Makes the pictures in docs/images from the synthetic demo: `python -m tests.browser.screenshots`."""

import io
import json
import tempfile
from pathlib import Path

from PIL import Image

from retinaq.services.client.demo import write_demo
from tests.browser.chromium import LAPTOP, chromium, fill_sign_in, open_next
from tests.support.clinics import PASSWORD
from tests.support.stack import up
from tests.support.uploads import answered, await_batch

IMAGES = Path(__file__).parents[2] / "docs" / "images"


def screen_demo(client, folder):
    write_demo(folder)
    batch = answered(client, "POST", "/batches", json={"name": "Demo", "site": "Synthetic demo"})["id"]
    for file in sorted(folder.iterdir()):
        description = json.dumps([{"file": file.name, "details": {"acuity_left": 6 / 9, "acuity_right": 1}}])
        parts = [("descriptions", (None, description)), ("file", (file.name, file.read_bytes()))]
        answered(client, "POST", f"/batches/{batch}/images", files=parts)
    await_batch(client, batch)
    reader = {"username": "demo", "name": "Demo reader", "roles": ["clinician", "coordinator"], "all_sites": True}
    answered(client, "POST", "/users", json=reader | {"password": PASSWORD})


def save(page, name, part=None):
    page.wait_for_load_state("networkidle")
    png = (page.locator(part) if part else page).screenshot()
    Image.open(io.BytesIO(png)).save(IMAGES / f"{name}.webp", quality=82, method=6)
    print(IMAGES / f"{name}.webp")


def photograph_pages(page):
    page.goto("/")
    fill_sign_in(page, "demo", PASSWORD)
    page.set_viewport_size(LAPTOP | {"height": 640})
    save(page, "worklist")
    page.set_viewport_size(LAPTOP)
    open_next(page)
    case = page.url
    save(page, "case")
    page.goto(f"{case}/letter")
    page.set_viewport_size(LAPTOP | {"height": 1400})
    save(page, "letter", "article")


def main():
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as demo, up(Path(data)) as stack:
        stack.client.patch("/api/v1/programme", json={"hidden_answer_percent": 0}).raise_for_status()
        screen_demo(stack.client, Path(demo))
        with chromium() as browser:
            photograph_pages(browser.new_page(base_url=stack.url, viewport=LAPTOP))


if __name__ == "__main__":
    main()
