"""The HTML report, driven in headless Chromium through the DevTools protocol on a pipe."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest
from reporting_samples import AWKWARD, sample_scene

from inversion.core.channels import Channel
from inversion.corpora.sensors import midsagittal_channels
from inversion.reporting.report import inversion_report

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")

_COMMAND = (
    'exec timeout 120 chromium --headless --no-sandbox --disable-gpu --mute-audio --user-data-dir="$0" '
    '--disable-background-networking --host-resolver-rules="MAP * ~NOTFOUND" --window-size=1300,1200 '
    "--remote-debugging-pipe 3<&0 4>&1 >/dev/null 2>&1"
)


class Page:
    def __init__(self, browser, url):
        self._browser, self._session, self.events = browser, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Runtime", "Log", "Network", "Page"):
            self.call(f"{domain}.enable")
        self.call("Page.navigate", url=url)
        while not self.run("location.protocol == 'file:' && document.readyState == 'complete'"):
            pass

    def call(self, method, **params):
        self._browser.stdin.write(json.dumps({"id": 1, "method": method, "params": params, **self._session}).encode())
        self._browser.stdin.write(b"\0")
        self._browser.stdin.flush()
        while "id" not in (message := self._read()):
            self.events.append(message)
        return message["result"]

    def _read(self):
        content = bytearray()
        while (byte := self._browser.stdout.read(1)).strip(b"\0"):
            content += byte
        return json.loads(content)

    def run(self, script):
        options = {"awaitPromise": True, "returnByValue": True, "userGesture": True, "includeCommandLineAPI": True}
        reply = self.call("Runtime.evaluate", expression=script, **options)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    scene = sample_scene(seconds=1, title=AWKWARD)
    scene = replace(scene, estimates={AWKWARD: replace(scene.estimate, warnings=(AWKWARD,))})
    others = [sample_scene(channels, 0.3) for channels in (midsagittal_channels([AWKWARD]), [Channel("airflow")])]
    recordings = [(f"{AWKWARD} {number}", number % 1000, 0.5, ()) for number in range(5000)]
    (folder / "report.html").write_text(inversion_report([scene, *others], recordings, [AWKWARD]), "utf-8")
    assert (folder / "report.html").stat().st_size < 1e6
    with subprocess.Popen(["sh", "-c", _COMMAND, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as browser:
        yield Page(browser, (folder / "report.html").as_uri())  # Chromium quits when the pipe closes


def test_it_loads_without_errors_or_other_files(page):
    assert page.run("$$('img').map(image => image.naturalWidth > 1000)") == [True] * 3
    assert not [event for event in page.events if event["method"] in ("Runtime.exceptionThrown", "Log.entryAdded")]
    asked = [e["params"]["request"]["url"] for e in page.events if e["method"] == "Network.requestWillBeSent"]
    assert [url.rpartition("/")[2] for url in asked if not url.startswith("data:")] == ["report.html"]


def test_names_stay_text(page):
    assert page.run("[$('h2').textContent, $$('svg')[1].textContent, $('#injected')]") == [AWKWARD, AWKWARD, None]


def test_a_column_sorts_by_number_both_ways(page):
    sort = "$$('th button')[1].click(); $$('td:nth-child(2)').slice(0, 3).map(cell => cell.textContent)"
    assert page.run(sort) == ["0.00", "1.00", "2.00"]
    assert page.run(sort) == ["499.00", "498.00", "497.00"]


def test_the_cursor_and_the_mouth_follow_a_click_and_the_sound(page):
    state = "[parseFloat($('.cursor').style.left), $('svg').innerHTML, $('audio').currentTime]"
    _, resting, _ = page.run(state)
    box = page.run("$('.timeline').getBoundingClientRect().toJSON()")
    click = {"x": box["x"] + box["width"] / 4, "y": box["y"] + 20, "button": "left", "clickCount": 1}
    page.call("Input.dispatchMouseEvent", type="mousePressed", buttons=1, **click)
    page.call("Input.dispatchMouseEvent", type="mouseReleased", **click)
    cursor, closed, time = page.run(state)
    assert (cursor, time) == pytest.approx((25, 0.25), rel=0.02) and closed != resting
    page.run("{ const sound = $('audio'); sound.play().then(() => new Promise(done => sound.onended = done)) }")
    cursor, later, time = page.run(state)
    assert (cursor, time) == pytest.approx((100, 1), rel=0.01) and later != closed
