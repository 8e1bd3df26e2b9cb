"""Using a page as a person does, at a phone's width."""

import contextlib
import io
from pathlib import Path

import pandas as pd
from playwright.sync_api import expect

PHONE = 375
expect.set_options(timeout=60_000)


@contextlib.contextmanager
def visiting(browser, address, **options):
    """Nothing may overflow, fail, run from the data, or be fetched from elsewhere."""
    page, faults = browser.new_page(viewport={"width": PHONE, "height": 800}, **options), []
    own = (address, "data:", "blob:")
    page.on("pageerror", faults.append)
    page.on("request", lambda r: r.url.startswith(own) or faults.append(r.url))
    if address.startswith("file:"):
        page.on("console", lambda message: faults.append(message.text))
    page.goto(address)
    yield page
    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
    assert page.evaluate("[...document.images].every(each => !each.complete || each.naturalWidth)")
    assert faults == []
    page.close()


def opened(browser, path):
    return visiting(browser, Path(path).resolve().as_uri())


def rows(page, table):
    """Those on the page in hand."""
    return page.locator(f"{table} .rows > tbody")


def downloaded(page, table):
    with page.expect_download() as download:
        page.locator(table).get_by_text("Download CSV").click()
    return pd.read_csv(io.BytesIO(download.value.path().read_bytes()), encoding="utf-8-sig")


def is_on_screen(element):
    """Without scrolling to the side."""
    box = element.bounding_box()
    return box["x"] >= 0 and box["x"] + box["width"] <= PHONE
