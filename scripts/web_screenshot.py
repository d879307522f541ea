"""Make the README's picture of the web app, from the demo. It needs Playwright and Chromium.

python scripts/web_screenshot.py
"""

import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

TARGET = Path(__file__).parents[1] / "docs/images/web.jpg"
CLOSER = """async () => {
    const { viewer } = document.querySelector(".viewer");
    viewer.view.setResolution(0.52 * viewer.view.getResolution());
    await new Promise((done) => viewer.map.once("rendercomplete", done));
}"""


def screenshot(link: str) -> bytes:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(link)
        page.click("text=Try the demo")
        page.wait_for_selector(".viewer[data-drawn][data-shown]", timeout=120_000)
        page.evaluate(CLOSER)
        for x in range(450, 600, 6):  # until a tree is hit
            page.mouse.click(x, 330)
            if page.is_visible(".details"):
                break
        page.wait_for_timeout(500)
        return page.screenshot()


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "croplens", "serve", folder, "--port", "0", "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                picture = Image.open(io.BytesIO(screenshot(server.stdout.readline().strip())))
            finally:
                server.terminate()
    TARGET.parent.mkdir(exist_ok=True)
    picture.convert("RGB").save(TARGET, quality=84, optimize=True)


if __name__ == "__main__":
    main()
