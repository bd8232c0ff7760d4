"""Times the studio in Chromium, from a slider's move until its preview has loaded.

python benchmarks/studio.py [PORTRAIT ...]
"""

import re
import shutil
import statistics
import subprocess
import sys

from playwright.sync_api import expect, sync_playwright

from sys_core import SAMPLES

MOVES = 40
MOVE = """([name, value]) => new Promise(done => {
    const shown = () => document.querySelector("#preview img");
    const slider = document.querySelector(`#amount-${name} input[type=range]`);
    const before = shown().src, started = performance.now();
    slider.value = value;
    slider.dispatchEvent(new Event("input", {bubbles: true}));
    const look = () => shown()?.complete && shown().src != before
        ? done(performance.now() - started) : setTimeout(look, 2);
    look();
})"""


def main(portraits: list[str]) -> None:
    command = [sys.executable, "-m", "sys_core", "studio", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server, sync_playwright() as driver:
        try:
            assert server.stdout
            (address,) = re.findall(r"http://[\d.:]+", server.stdout.readline().decode())
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
            for portrait in portraits:
                (page := browser.new_page()).goto(address)
                first = (preview := page.locator("#preview img")).get_attribute("src") or ""
                page.locator("#portrait input[type=file]").set_input_files(portrait)
                expect(preview).not_to_have_attribute("src", first, timeout=60_000)
                names = ("laugh", "wink", "frown", "smile")
                moves = ([names[i % 4], 0.1 * (1 + i // 4)] for i in range(MOVES))
                times = [page.evaluate(MOVE, move) for move in moves]
                print(
                    f"{portrait}: median {statistics.median(times):.0f} ms, most {max(times):.0f}"
                )
        finally:
            server.terminate()


if __name__ == "__main__":
    main(sys.argv[1:] or [str(SAMPLES / "whole/collins.jpg")])
