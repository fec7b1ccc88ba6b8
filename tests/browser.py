"""Open a report in headless Chromium."""

import os
import re
import shutil
import subprocess

import pytest

# Added to a copy of the page, to ask the browser what it drew.
PROBE = """<script>onload = () => { document.title = [
  [...document.images].filter(image => image.naturalWidth > 0).length, document.images.length,
  document.documentElement.scrollWidth <= innerWidth, document.scripts.length].join() }</script>"""


def assert_a_browser_draws(report, least_images):
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        pytest.skip("chromium is not on PATH")
    page = report.with_name("probed.html")
    page.write_text(re.sub("<meta http-equiv.*", "", report.read_text("utf-8")) + PROBE, "utf-8")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = ["--headless", "--no-first-run", *(f"--disable-{name}" for name in quiet)]
    flags += ["--no-sandbox"] * (os.geteuid() == 0) + [
        f"--user-data-dir={report.parent / 'profile'}"
    ]
    shown = subprocess.run(
        [browser, *flags, "--dump-dom", page.as_uri()], capture_output=True, timeout=120
    )
    drawn, images, fits, scripts = re.search("<title>(.*)</title>", shown.stdout.decode())[1].split(
        ","
    )
    assert int(drawn) == int(images) >= least_images
    assert (fits, scripts) == ("true", "1")
