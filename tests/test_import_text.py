"""Tables and TextGrids as people save them: the clean file's result, or the cause."""

import numpy as np
import pytest
from import_samples import textgrid

from inversion.core.channels import TRACT_VARIABLES
from inversion.core.errors import InversionError
from inversion.corpora.labels.textgrids import read_textgrid
from inversion.corpora.tables import read_tracks
from inversion.workflows.measurements import read_measured

CLEAN = "time_s,LA,TTCD\n0.00,1.5,-2\n0.01,2.5,\n0.02,3.5,4\n"
TIERS = {"phones": [(0, 0.2, ""), (0.2, 0.5, "É"), (0.5, 1, "AA1")], "Words": [(0, 1, "café")]}


def tracks_of(tmp_path, text):
    (tmp_path / "a é.csv").write_bytes(text.encode())
    return read_tracks(tmp_path / "a é.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Speaker 3, take 2\n\n" + CLEAN.replace("\n", "\n,,\n"),
        "Time (ms),ttcd,La\n0,-2,1.5\n10,NA,2.5\n20,4,3.5",
        "time,LA (cm),TTCD_mm,phone\n0,0.15,-2,p\n10,0.25,,a\n20,0.35,4,\n",
        ',t,LA,TTCD\n0,"0,00","1,5",-2\n1,"0,01","2,5",\n2,"0,02","3,5",4\n',
        "# time LA TTCD\n 0.00  1.5 -2\n 0.01  2.5 --undefined--\n 0.02  3.5 4\n",
        "time,LA,TTCD\nms,mm,mm\n0,1.5,-2\n10,2.5,\n20,3.5,4\n",
    ],
)
def test_table_variants_give_the_clean_result(tmp_path, text):
    tracks = tracks_of(tmp_path, text)
    assert (tracks.channels, tracks.rate, tracks.start) == ((TRACT_VARIABLES[0], TRACT_VARIABLES[2]), 100, 0)
    np.testing.assert_allclose(tracks.values, [[1.5, -2], [2.5, np.nan], [3.5, 4]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header line"),
        ("LA,LP\n1,2\n", "time column"),
        ("time_s,LA\n", "no rows"),
        (CLEAN.replace("2.5", "2..5"), "line 3, column LA"),
        (CLEAN + "0.03,4", "line 5 has 2 cells"),
        (CLEAN.replace("TTCD", "la"), "two columns"),
        (CLEAN.replace("0.02", "0.01"), "must rise"),
        ("time_s,LA\n0,1\n0.01,1\n0.02,1\n0.035,1\n0.05,1\n0.0651,1\n0.07,1\n", "not evenly spaced"),
        ("time,LA\n0,1\n1,2\n2,3\n", "time_s or time_ms"),
        ("time_s,LA\n0,1\n10,2\n20,3\n", "time_s or time_ms"),
        ("time_s;LA\n0.00;1,234\n0.01;2\n", "one decimal mark"),
        ("time_s,LA\n0.00,1 mm\n0.01,2 mm\n", "not a number"),
    ],
)
def test_unclear_tables_name_the_cause(tmp_path, text, cause):
    with pytest.raises(InversionError, match=rf"a é\.csv.*{cause}"):
        tracks_of(tmp_path, text)


def test_rounded_stamps_and_dropped_rows_keep_their_times(tmp_path):
    kept = np.delete(np.arange(400), np.s_[100:130])
    tracks = tracks_of(tmp_path, "time_s,value\n" + "".join(f"{0.5 + row / 400:.3f},{row}\n" for row in kept))
    assert (tracks.rate, tracks.start) == (pytest.approx(400, rel=1e-3), 0.5)
    np.testing.assert_array_equal(np.flatnonzero(np.isfinite(tracks["value"])), kept)
    np.testing.assert_array_equal(tracks["value"][kept], kept)


@pytest.mark.parametrize("code", ["-999", "9999", "-99", "999.99", "1000000", "-3.697314E28"])
@pytest.mark.parametrize("heading", ["LA", "LA (cm)", "VEL", "TT_x", "airflow"])
@pytest.mark.parametrize("good", [20, 90])
def test_no_data_codes_are_masked_and_reported_however_many_they_are(tmp_path, code, heading, good):
    cells = [f"{1 + 0.2 * np.sin(row / 5):.3f}" if row < good else code for row in range(100)]
    (tmp_path / "a.csv").write_text(f"time_ms,{heading}\n" + "".join(f"{10 * n},{c}\n" for n, c in enumerate(cells)))
    tracks, (warning,) = read_measured(tmp_path / "a.csv")
    np.testing.assert_array_equal(tracks.values[:good], read_tracks(tmp_path / "a.csv").values[:good])
    assert np.isnan(tracks.values[good:]).all() and f"{100 - good} of 100 values" in warning


def test_a_real_value_that_looks_like_a_code_stays(tmp_path):
    (tmp_path / "a.csv").write_text("time_ms,F2\n" + "".join(f"{10 * n},{950 + n}\n" for n in range(100)))
    tracks, warnings = read_measured(tmp_path / "a.csv")
    assert np.isfinite(tracks.values).all() and not warnings


def test_a_variable_in_another_unit_is_not_taken_for_tadas(tmp_path):
    channel = tracks_of(tmp_path, CLEAN.replace("TTCD", "TTCL (mm)")).channels[1]
    assert (channel.name, channel.unit, channel.convention) == ("TTCL", "mm", "user")


@pytest.mark.parametrize("short", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_textgrid_forms(tmp_path, short, encoding):
    (tmp_path / "a").write_bytes(textgrid(TIERS, short).strip().replace("\n", "\r\n").encode(encoding))
    assert read_textgrid(tmp_path / "a") == {"phone": TIERS["phones"], "word": TIERS["Words"]}


@pytest.mark.parametrize("short", [False, True])
def test_textgrid_times_that_praatio_misreads(tmp_path, short):
    tier = [(-0.1, 1e-05, "a"), (1e-05, 0.5000001, "b"), (0.5, 1, "c")]
    (tmp_path / "a").write_text(textgrid({"anna - phones": tier}, short))
    assert read_textgrid(tmp_path / "a") == {"phone": [(0, 1e-05, "a"), (1e-05, 0.5000001, "b"), (0.5000001, 1, "c")]}


def test_two_speakers_tiers_are_not_chosen_between(tmp_path):
    tiers = {"anna - phones": [(0, 1, "a")], "ben - phones": [(0, 1, "b")]}
    (tmp_path / "a").write_text(textgrid(tiers))
    assert read_textgrid(tmp_path / "a") == tiers


@pytest.mark.parametrize("short", [False, True])
def test_a_textgrid_cut_at_any_line_is_refused(tmp_path, short):
    lines = textgrid(TIERS, short).splitlines(keepends=True)
    for count in range(len(lines)):
        (tmp_path / "a").write_text("".join(lines[:count]), "utf-8")
        with pytest.raises(InversionError):
            read_textgrid(tmp_path / "a")
