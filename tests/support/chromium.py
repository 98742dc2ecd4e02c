"""Drive headless Chromium over its debugging pipe."""

import base64
import json
import os
import select
import signal
import subprocess

FLAGS = [
    "--headless",
    "--no-sandbox",  # A container seldom allows the namespaces that it needs.
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
    "--remote-debugging-pipe",
]


class Chromium:
    def __init__(self, program, profile):
        # It reads commands from descriptor 3, and answers on 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        self.process = subprocess.Popen(
            [*shell, program, *FLAGS, f"--user-data-dir={profile}", "about:blank"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.unread, self.count, self.events, self.session = b"", 0, [], {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def open(self, file, width=1000, scheme="light"):
        """Load a page in a new tab. Returns what the console said, and each further request."""
        self.session = {}
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **size)
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.send("Emulation.setEmulatedMedia", features=[feature])
        self.events.clear()
        self.send("Page.navigate", url=(url := file.absolute().as_uri()))
        while not self.heard("Page.loadEventFired"):
            self.events.append(self.receive())
        self.evaluate("document.querySelectorAll('details').length")
        kinds = ("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown")
        requests = [sent["request"]["url"] for sent in self.heard("Network.requestWillBeSent")]
        requests.remove(url)
        return self.heard(*kinds), requests

    def evaluate(self, code):
        return self.send("Runtime.evaluate", expression=code, returnByValue=True)["result"]["value"]

    def screenshot(self, height=None):
        width, whole = self.evaluate("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height or whole, "scale": 1}
        shot = self.send("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return base64.b64decode(shot["data"])

    def heard(self, *methods):
        own = (e for e in self.events if e.get("sessionId") == self.session["sessionId"])
        return [event["params"] for event in own if event.get("method") in methods]

    def send(self, method, **params):
        self.count += 1
        message = {"id": self.count, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (answer := self.receive()).get("id") != self.count:
            self.events.append(answer)
        assert "error" not in answer, answer
        return answer["result"]

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium does not answer"
            block = os.read(self.process.stdout.fileno(), 1 << 20)
            assert block, "Chromium has quit"
            self.unread += block
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)
