"""Debian's Chromium, headless, and what can be read off the console's canvases."""

import shutil
from contextlib import AbstractContextManager, contextmanager
from urllib.parse import urlsplit

WHERE_IS_COLOUR = """([id, name]) => {
  const canvas = document.getElementById(id);
  const hex = getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
  const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const found = [];
  for (let at = 0; at < data.length; at += 4) {
    if (data[at + 3] == 255 && wanted.every((part, n) => data[at + n] == part)) {
      found.push([(at / 4) % width, Math.floor(at / 4 / width)]);
    }
  }
  return found;
}"""


class Browser(AbstractContextManager):
    def __init__(self):
        from playwright.sync_api import sync_playwright

        self._driver = sync_playwright().start()
        self.chromium = self._driver.chromium.launch(executable_path=shutil.which("chromium"))

    def __exit__(self, *_):
        self.chromium.close()
        self._driver.stop()

    @contextmanager
    def session(self):
        contexts, faults = [], []

        def open_page(address, **options):
            def note_request(request):
                if urlsplit(request.url).netloc not in {"", urlsplit(address).netloc}:
                    faults.append(f"outside request: {request.url}")

            def note_message(message):
                # A refused or failed request is logged too, and is no fault of the script.
                failed = any(words in message.text for words in ("Failed to load", "WebSocket"))
                if message.type == "error" and not failed:
                    faults.append(message.text)

            options = {"viewport": {"width": 1400, "height": 850}} | options
            contexts.append(self.chromium.new_context(**options))
            page = contexts[-1].new_page()
            page.on("pageerror", lambda error: faults.append(error.stack))
            page.on("console", note_message)
            page.on("request", note_request)
            page.on("websocket", note_request)
            page.goto(address)
            return page

        yield open_page
        for context in contexts:
            context.close()
        assert faults == []


def painted(page, colour, canvas="chart"):
    """The pixels that have one of the theme's colours."""
    return page.evaluate(WHERE_IS_COLOUR, [canvas, colour])
