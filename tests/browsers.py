"""Headless Chromium, through its DevTools protocol, and Firefox, through WebDriver BiDi. Both stay offline."""

import base64
import json
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest

_CHROMIUM = (
    'exec timeout 300 chromium --headless --no-sandbox --disable-gpu --mute-audio --user-data-dir="$0" '
    '--disable-background-networking --host-resolver-rules="MAP * ~NOTFOUND, EXCLUDE 127.0.0.1" --no-proxy-server '
    "--no-first-run --remote-debugging-pipe 3<&0 4>&1 >/dev/null 2>&1"
)
_FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "layout.css.prefers-color-scheme.content-override": 0,  # dark, so that the two browsers try both schemes
    "media.volume_scale": "0.0",
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}
_UNTIL = """(async () => {{
    for (const deadline = Date.now() + 100000; Date.now() < deadline; await new Promise(go => setTimeout(go, 10))) {{
        const value = {};
        if (value) return value;
    }}
    throw new Error("it never came true");
}})()"""


class Browser:
    """In scripts, `viewer` is the page's own, and `$` and `$$` select one element and all."""

    def __init__(self):
        self.events, self._calls = [], 0

    def call(self, method, **params):
        self._calls += 1
        self._send({"id": self._calls, "method": method, "params": params})
        while (message := json.loads(self._receive())).get("id") != self._calls:
            self.events.append(message)
        assert "result" in message, message
        return message["result"]

    def run(self, expression):
        script = f"""(async () => {{
            const [$, $$] = [(q) => document.querySelector(q), (q) => [...document.querySelectorAll(q)]];
            const viewer = await pageReady;
            return JSON.stringify(await ({expression})) ?? "null";
        }})()"""
        reply = self._evaluate(script)
        assert "exceptionDetails" not in reply, reply["exceptionDetails"]
        return json.loads(reply["result"]["value"])

    def until(self, expression):
        return self.run(_UNTIL.format(expression))

    def open(self, url):
        self.navigate("about:blank")
        self.navigate(url)
        self.settle()

    def settle(self):
        """Wait until all that is in view has been drawn."""
        self.run("Promise.all([viewer.detailsLoaded, viewer.labelsLoaded])")
        self.until("!viewer.pendingFrame && !viewer.recording?.allChunks.some(chunks => chunks.loading)")

    def place(self, selector, across=0.5):
        box = self.run(
            f"($({selector!r}).scrollIntoView({{block: 'center'}}), $({selector!r}).getBoundingClientRect())"
        )
        return round(box["x"] + across * box["width"]), round(box["y"] + box["height"] / 2)

    def click(self, selector):
        self.drag(self.place(selector))


class Chromium(Browser):
    def __init__(self, process):
        super().__init__()
        self._process, self._session, self._unread = process, {}, b""
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Runtime", "Log", "Network", "Page"):
            self.call(f"{domain}.enable")

    def _send(self, message):
        self._process.stdin.write(json.dumps(message | self._session).encode() + b"\0")
        self._process.stdin.flush()

    def _receive(self):
        while b"\0" not in self._unread:
            block = self._process.stdout.read1(1 << 20)
            assert block, "Chromium has quit"
            self._unread += block
        message, _, self._unread = self._unread.partition(b"\0")
        return message

    def _evaluate(self, script):
        return self.call("Runtime.evaluate", expression=script, awaitPromise=True)

    def navigate(self, url):
        self.call("Page.navigate", url=url)
        while not self._evaluate("document.readyState == 'complete'")["result"]["value"]:
            pass

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def drag(self, *places):
        steps = [("mousePressed", places[0]), *(("mouseMoved", place) for place in places[1:])]
        for kind, (x, y) in [*steps, ("mouseReleased", places[-1])]:
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def pdf(self):
        return base64.b64decode(self.call("Page.printToPDF", paperWidth=8.27, paperHeight=11.69)["data"])

    def errors(self):
        return [event for event in self.events if event.get("method") in ("Runtime.exceptionThrown", "Log.entryAdded")]

    def requests(self):
        return [e["params"]["request"]["url"] for e in self.events if e.get("method") == "Network.requestWillBeSent"]


class Firefox(Browser):
    def __init__(self, socket):
        super().__init__()
        self._socket = socket
        self.call("session.new", capabilities={})
        self.call("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"])
        self._tab = {"context": self.call("browsingContext.create", type="tab")["context"]}

    def _send(self, message):
        self._socket.send(json.dumps(message))

    def _receive(self):
        return self._socket.recv(timeout=120)

    def _evaluate(self, script):
        return self.call("script.evaluate", expression=script, target=self._tab, awaitPromise=True)

    def navigate(self, url):
        self.call("browsingContext.navigate", **self._tab, url=url, wait="complete")

    def resize(self, width, height):
        self.call("browsingContext.setViewport", **self._tab, viewport={"width": width, "height": height})

    def drag(self, *places):
        first, *others = ({"type": "pointerMove", "x": x, "y": y} for x, y in places)
        self._act("pointer", [first, {"type": "pointerDown", "button": 0}, *others, {"type": "pointerUp", "button": 0}])

    def press(self, *keys):
        codes = {"Enter": "\ue006", "Escape": "\ue00c", "PageDown": "\ue00f", "End": "\ue010", "ArrowRight": "\ue014"}
        self._act(
            "key", [{"type": kind, "value": codes.get(key, key)} for key in keys for kind in ("keyDown", "keyUp")]
        )

    def _act(self, device, actions):
        self.call("input.performActions", **self._tab, actions=[{"type": device, "id": device, "actions": actions}])

    def screenshot(self):
        return base64.b64decode(self.call("browsingContext.captureScreenshot", **self._tab)["data"])

    def pdf(self):
        paper = {"width": 21, "height": 29.7}
        return base64.b64decode(self.call("browsingContext.print", **self._tab, page=paper, shrinkToFit=False)["data"])

    def errors(self):
        return [e for e in self.events if e.get("method") == "log.entryAdded" and e["params"]["level"] == "error"]

    def requests(self):
        return [e["params"]["request"]["url"] for e in self.events if e.get("method") == "network.beforeRequestSent"]


@contextmanager
def chromium(profile):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    with subprocess.Popen(["sh", "-c", _CHROMIUM, profile], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Chromium(process)  # it quits when the pipe closes


@contextmanager
def firefox(profile):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        pytest.skip("firefox is not installed")
    client = pytest.importorskip("websockets.sync.client")
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _FIREFOX_PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [
        "timeout",
        "300",
        program,
        "--headless",
        "--no-remote",
        "--profile",
        profile,
        "--remote-debugging-port=0",
    ]
    log = profile / "log.txt"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            while not (address := re.search(r"(ws://127\.0\.0\.1:\d+)\n", log.read_text())):
                with pytest.raises(subprocess.TimeoutExpired):
                    process.wait(0.05)
            with client.connect(f"{address[1]}/session", max_size=None, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
