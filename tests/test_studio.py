"""The studio as its command starts it, in Chromium. `--screenshots FOLDER` keeps what was seen."""

import ast
import http.client
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote, urlsplit

import av
import numpy as np
import pytest
from conftest import ROOT, free_port
from films import frames_of, pixels, tilted
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import sys_core
from sys_core.provenance import is_synthetic

PORTRAIT, STYLE = (ROOT / f"samples/test/oil_painting/{x}.jpg" for x in ("washington", "franklin"))
DRIVER = ROOT / "samples/test/photo/collins.jpg"
expect.set_options(timeout=90_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("studio")


@pytest.fixture(scope="module")
def address(folder):
    (folder / "secret.txt").write_text("not the studio's")
    (scratch := folder / "scratch").mkdir()
    # Variables that open other Gradio programs wide.
    loose = {"GRADIO_SERVER_NAME": "0.0.0.0", "GRADIO_ALLOWED_PATHS": str(folder)}
    places = {"SYS_RUN_CACHE": str(folder / "cache"), "TMPDIR": str(scratch)}
    command = [sys.executable, "-m", "sys_core", "studio", "--no-browser", f"--port={free_port()}"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, cwd=folder, env=os.environ | loose | places
    ) as server:
        try:
            yield re.search(r"http://127.0.0.1:\d+", server.stdout.readline())[0]
        finally:
            server.terminate()
    assert not list(scratch.glob("sys-run-studio-*")), "uploads must go when the studio ends"


@pytest.fixture(scope="module")
def browser(folder):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium on the PATH")
    with av.open(str(camera := folder / "camera.y4m"), "w") as file:
        stream = file.add_stream("wrapped_avframe", 10, width=256, height=256, pix_fmt="yuv420p")
        for degrees in range(-10, 10):
            file.mux(stream.encode(av.VideoFrame.from_image(tilted(Image.open(DRIVER), degrees))))
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    webcam = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with sync_playwright() as playwright:
        arguments = [*quiet, *webcam, f"--use-file-for-fake-video-capture={camera}"]
        yield playwright.chromium.launch(executable_path=chromium, args=arguments)


@pytest.fixture
def page(browser, address, request):
    page, asked = browser.new_page(viewport={"width": 1400, "height": 1000}), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(address)
    expect(page.locator("#preview img")).to_be_visible()
    yield page
    if kept := request.config.getoption("--screenshots"):
        page.screenshot(path=Path(kept, f"{request.node.name}.png"), full_page=True)
    page.close()
    assert not [url for url in asked if not url.startswith((address, "data:", "blob:"))]


def changed(image, action):
    before = image.get_attribute("src")
    action()
    expect(image).to_have_attribute("src", re.compile(f"^(?!{re.escape(before)}$)"))


def drop_portrait(page, path=PORTRAIT):
    upload = page.locator("#portrait input[type=file]")
    changed(page.locator("#preview img"), lambda: upload.set_input_files(path))


def fetched(page, element):
    return io.BytesIO(page.request.get(element.get_attribute("src")).body())


def downloaded(page, link):
    with page.expect_download() as download:
        link.click()
    download.value.save_as(path := Path(download.value.suggested_filename))
    return path


def test_sliders_mix_expressions_and_the_download_is_the_apis_picture(page):
    drop_portrait(page)
    preview = page.locator("#preview img")
    for name, amount in (("grin", "0.8"), ("wink", "1")):
        slider = page.locator(f"#amount-{name} input[type=range]")
        changed(preview, lambda slider=slider, amount=amount: slider.fill(amount))
    wanted = pixels(sys_core.retarget(PORTRAIT, expression={"grin": 0.8, "wink": 1}).pil())
    shown = pixels(fetched(page, preview))
    assert np.square(shown - wanted).mean() < np.square(shown - pixels(PORTRAIT)).mean() / 3
    page.get_by_role("button", name="Save picture").click()
    saved = downloaded(page, page.locator("#saved a"))
    assert np.abs(pixels(saved) - wanted).max() <= 1
    assert is_synthetic(saved)


def test_a_domain_and_then_two_plugins_side_by_side_on_a_style_picture(page):
    drop_portrait(page)
    page.get_by_role("tab", name="Style").click()
    page.get_by_label("sketch").check()
    (restyle := page.get_by_role("button", name="Restyle")).click()
    expect(panes := page.locator("#restyled img")).to_have_count(1)
    sketch = downloaded(page, page.locator("#restyled a[download]"))
    wanted = sys_core.stylize(PORTRAIT, domain="sketch")
    assert np.abs(pixels(sketch) - np.asarray(wanted)).mean() < 1
    page.locator("#or-a-style-picture input[type=file]").set_input_files(STYLE)
    expect(page.get_by_label("sketch")).not_to_be_checked()
    page.get_by_label("adain", exact=True).check()
    restyle.click()
    expect(panes).to_have_count(2)
    for pane, model in zip(panes.all(), ("styleverse", "adain"), strict=True):
        wanted = sys_core.stylize(PORTRAIT, style=STYLE, model=model)
        assert np.abs(pixels(fetched(page, pane)) - np.asarray(wanted)).mean() < 1


def test_a_webcam_recording_drives_the_portrait(page):
    drop_portrait(page)
    page.get_by_role("tab", name="Drive").click()
    driver = page.locator("#driver")
    driver.get_by_label("Capture from camera").click()
    driver.get_by_title("grant webcam access").click()
    driver.get_by_label("start recording").click()
    page.wait_for_timeout(1500)
    driver.get_by_title("stop recording").click()
    expect(driver.locator("video[src*=gradio_api]")).to_be_visible()
    page.get_by_role("button", name="Animate").click()
    expect(video := page.locator("#driven video")).to_have_js_property("videoWidth", 256)
    assert video.evaluate("video => video.duration") > 0.5
    frames = frames_of(downloaded(page, page.locator("#driven a[download]")))[1]
    assert max(np.abs(pixels(frame) - pixels(frames[0])).mean() for frame in frames) > 1


def test_a_bad_upload_gets_the_commands_own_message(page, sys_run):
    Path("my notes.jpg").write_text("no picture")
    Image.new("RGB", (300, 200), "teal").save("wall.png")
    for name in ("my notes.jpg", "wall.png"):
        refusal = sys_run("retarget", name, "--expression", "smile", "-o", "out.png").err
        page.locator("#portrait input[type=file]").set_input_files(name)
        message = refusal.removeprefix("sys-run: ").strip()
        expect(page.get_by_text(message)).to_be_visible()
    expect(page.locator("#preview img")).to_have_count(0)


def test_it_serves_only_its_own_files_and_only_under_its_own_name(address, folder):
    def status(path, host=None):
        connection = http.client.HTTPConnection(urlsplit(address).netloc)
        connection.request("GET", path, headers={"Host": host} if host else {})
        return (response := connection.getresponse()).status, response.read()

    assert status("/")[0] == 200
    assert status("/", "elsewhere.invalid")[0] == 400
    for path in (folder / "secret.txt", "secret.txt", ROOT / "README.md"):
        assert status(f"/gradio_api/file={quote(str(path))}")[0] == 403
    assert status(f"/gradio_api/file={address}/") == (403, b"The studio serves only its own files.")
    assert b'"analytics_enabled":false' in status("/config")[1]


def test_it_calls_the_public_api_only():
    for file in (ROOT / "sys_core/studio").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("sys_"):
                is_public = {alias.name for alias in node.names} <= set(sys_core.__all__)
                assert node.module.startswith("sys_core.studio") or (
                    node.module == "sys_core" and is_public
                )
