"""The report and the served viewer, in Chromium and Firefox."""

import shutil
import subprocess
from dataclasses import replace

import browsers
import numpy as np
import pytest
import soundfile
from reporting_samples import AWKWARD, sample_scene
from viewer_samples import long_scene, serving, tone, write_result

from inversion.core.channels import Channel
from inversion.core.tracks import Tracks
from inversion.corpora.sensors import midsagittal_channels
from inversion.reporting.report import inversion_report
from inversion.reporting.tables import Table
from inversion.reporting.viewer.offline import pack_recordings
from inversion.reporting.viewer.page import page_html, table_html, viewer_html
from inversion.workflows.viewed_folder import ViewedFolder
from inversion.workflows.viewing import write_page

READING = "parseFloat($('.lane.channel output').textContent)"  # of the first channel
# Notes each WAV file that is played.
LISTEN = (
    "(window.played = [], URL.createObjectURL = (make => file => (played.push(file), make(file)))(URL.createObjectURL))"
)
PLAYED = "played.length && [...new Int16Array(await played.pop().slice(44).arrayBuffer())]"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def started(request, tmp_path_factory):
    with getattr(browsers, request.param)(tmp_path_factory.mktemp("profile")) as browser:
        browser.resize(1000, 700)
        yield browser


@pytest.fixture
def browser(started):
    started.events.clear()
    yield started
    assert started.run("$('#problem').textContent") == "" and not started.errors()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("viewed")
    write_result(root, "anna/long", long_scene(130))
    results = write_result(root, "ben/short", warnings=[AWKWARD])
    soundfile.write(results / "anna/long.wav", tone(130, 500), 16000)
    return results


@pytest.fixture(scope="module", params=["file", "served"])
def address(request, folder):
    if request.param == "file":
        write_page(ViewedFolder(folder), folder.parent / "page.html", minutes=10, overwrite=True)
        yield (folder.parent / "page.html").as_uri()
    else:
        with serving(folder) as server:
            yield server.address


def open_html(browser, folder, html):
    (folder / "report.html").write_text(html, "utf-8")
    browser.open((folder / "report.html").as_uri())


def strongest_hertz(browser, lane):
    """In the middle of a spectrogram."""
    opacities = browser.run(
        f"(canvas => [...canvas.getContext('2d').getImageData(400, 0, 1, canvas.height - 1).data])"
        f"($$('.sound canvas')[{lane}])"
    )[3::4]
    return 8000 * (1 - np.average(np.arange(109) + 0.5, weights=np.equal(opacities, max(opacities))) / 110)


def test_finding_playing_and_reading(browser, address):
    browser.open(f"{address}#name=ben/short")
    assert browser.run("[viewer.recording.tiers[0].intervals[0][2], $$('#notes li')[1].textContent]") == [AWKWARD] * 2
    browser.run(LISTEN)
    browser.press("/", *"word125 *", "Enter")
    assert browser.until("$('#hits b')?.textContent") == "Word125, Word126,"
    browser.click("#hits button")
    np.testing.assert_allclose(browser.until(PLAYED), 32767 * tone(1.5), atol=2)
    browser.settle()
    browser.run("(viewer.reveal([125, 125.5]), $('#stage').focus())")
    browser.press(".", "z", "r")
    np.testing.assert_allclose(browser.until(PLAYED), 32767 * tone(0.5, 500), atol=2)
    browser.until("!viewer.player.playing")
    browser.settle()
    assert browser.run("[$('#title').textContent, viewer.view]") == ["anna/long", {"start": 126, "end": 126.5}]
    assert [strongest_hertz(browser, lane) for lane in (0, 1)] == pytest.approx([2000, 500], abs=80)

    browser.drag(browser.place("#overlay", 0.2), browser.place("#overlay", 0.8))
    assert browser.run("viewer.selection") == pytest.approx([126.1, 126.4], abs=0.002)
    assert browser.run(READING) == pytest.approx(12.64, abs=0.006)
    browser.press("a")
    browser.settle()
    peaks = browser.run("[1, 2].map(column => Math.max(...viewer.recording.stretch(0, 129.9).column(column)))")
    assert peaks == pytest.approx([13, 14], abs=0.02)  # of LA and LP, in the overview
    browser.run("history.back()")
    browser.until("viewer.recording && $('#title').textContent == 'ben/short'")
    assert all(url.startswith((address, "blob:", "data:", "about:")) for url in browser.requests())
    assert browser.run("$('#injected')") is None


def test_any_time_by_address_and_keyboard(browser, folder):
    with serving(folder) as server:
        browser.open(f"{server.address}#name=anna/long&start=69.98&end=72")
        mouth = browser.run("$('#mouth svg').innerHTML")
        browser.press(*["ArrowRight"] * 12)  # across the seam of two chunks
        assert browser.run(f"[$('#time').value, {READING}]") == ["1:10.10", pytest.approx(7.01, abs=0.006)]
        assert browser.until("$('#mouth svg').innerHTML") != mouth
        browser.run("$('#time').select()")
        browser.press(*"1:30", "Enter")
        browser.until(f"{READING} == 9")
        browser.run(f"({LISTEN}, $('#speed').value = '0.5')")  # as a browser restores it, with no event
        browser.press(" ")
        browser.until("viewer.cursor > 90")
        assert browser.run("viewer.player.audio.playbackRate") == 0.5
        browser.press(" ")
        browser.settle()


def test_a_report_says_what_it_holds(browser, tmp_path):
    scene = sample_scene(seconds=1, title=AWKWARD)
    fused = replace(scene, truth=Tracks(scene.estimate.channels[:1], scene.estimate.raw[:, :1], 100))
    dots = sample_scene(midsagittal_channels([AWKWARD]), 0.3, "dots")
    recordings = [(f"take {number}", number % 1000, 0.5, ()) for number in range(5000)]
    page = inversion_report([fused, dots, sample_scene([Channel("airflow")], 0.3, "air")], recordings, [AWKWARD])
    assert len(page) < 1e6
    open_html(browser, tmp_path, page)
    shown = browser.run("document.body.innerText")
    assert "fused with measurements of LA" in shown and "not measurements" not in shown
    assert "1.6 s of audio" in shown and "tongue tip constriction degree" in shown and shown.count(AWKWARD) == 3
    is_dark = isinstance(browser, browsers.Firefox)
    paper, ink = browser.run(
        "['backgroundColor', 'color'].map(key => getComputedStyle(document.body)[key].match(/\\d+/)[0])"
    )
    spectrogram = browser.run("$('.sound canvas').getContext('2d').getImageData(300, 30, 1, 1).data[0]")
    assert [int(paper) < 50, int(ink) > 200, spectrogram > 200] == [is_dark] * 3
    browser.press("n")
    assert (
        browser.until(
            "$('#title').textContent == 'dots' && $$('#mouth text').length == 1 && $('#mouth text').textContent"
        )
        == AWKWARD
    )
    browser.press("n")
    browser.until("$('#mouth').hidden && $('#injected') === null")
    sort = "($$('th button')[1].click(), $$('td:nth-child(2)').slice(4, 6).map(cell => cell.textContent))"
    assert [browser.run(sort), browser.run(sort)] == [["0.00", "0.30"], ["999.00", "998.00"]]


def test_scores_on_a_phone_and_on_paper(browser, tmp_path):
    header = ["channel", *(f"column{number}" for number in range(20))]
    rows = [[f"row{row}", *(f"{row}.{column:02}7" for column in range(20))] for row in range(105)]
    scores = table_html(Table("Scores", header, [*rows[:3], ["mean", *["1.5"] * 20]]), footer_rows=1)
    cargo = pack_recordings(Table("Utterances", header, rows), [], None)
    open_html(browser, tmp_path, page_html("Evaluation", [scores, viewer_html()], cargo.resources))
    browser.resize(390, 800)
    browser.run("[0, 1].map(() => $$('.scores button')[1].click())")
    assert browser.run("$$('.scores th[scope=row]').map(cell => cell.textContent)") == ["row2", "row1", "row0", "mean"]
    assert browser.run("($('.scroll').scrollLeft = 900, $('.scores tbody th').getBoundingClientRect().left)") > 0
    assert browser.run("document.documentElement.scrollWidth") <= 390
    browser.resize(1000, 700)
    if shutil.which("pdftotext"):
        printed = subprocess.run(["pdftotext", "-", "-"], input=browser.pdf(), capture_output=True, check=True)
        assert {cell for row in rows for cell in row} <= set(printed.stdout.decode().split())
