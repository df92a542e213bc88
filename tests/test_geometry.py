"""Sensors to tract variables and the masking rules, against closed forms and brute force."""

import numpy as np
import pytest
from import_samples import CENTRE, PALATE, PHARYNX, RADIUS, lip_truth, rows, steepness_and_sticking, talker, tip_truth
from scipy.interpolate import lagrange

from inversion.core.errors import InversionError
from inversion.corpora.geometry import Traces, derive_variables
from inversion.corpora.masking import Fate, mask_and_bridge, mistracked
from inversion.corpora.wall import Wall, spaced_along

TIMES = np.arange(150) / 150
TRACES = Traces(PALATE, PHARYNX)


def values_of(conversion):
    return {name: variable.values for name, variable in conversion.variables.items()}


@pytest.fixture(scope="module")
def converted():
    return derive_variables(talker(TIMES), TRACES)


def test_a_circular_wall_gives_tadas_closed_form():
    wall = Wall(CENTRE + RADIUS * np.exp(1j * np.radians(np.arange(10, 201, 2))))
    radii, angles = np.random.default_rng(0).uniform([15, 20], [44, 190], (500, 2)).T
    points = CENTRE + radii * np.exp(1j * np.radians(angles))
    assert abs(wall.centre - CENTRE) < 0.02
    np.testing.assert_allclose(wall.distance(points), RADIUS - radii, atol=0.02)
    np.testing.assert_allclose(wall.angle(points), angles, atol=0.7)


def test_variables_match_the_talkers_own(converted):
    found = values_of(converted)
    assert list(found) == ["LA", "LP", "TTCD", "TTCL", "TBCD", "TBCL"] and not converted.notes
    np.testing.assert_allclose(found["LA"], lip_truth(TIMES))
    np.testing.assert_allclose(found["LP"], 12)
    np.testing.assert_allclose(found["TTCD"], tip_truth(TIMES)[1], atol=0.03)


def test_body_constriction_matches_brute_force(converted):
    sensors, found = talker(TIMES), values_of(converted)
    wall = spaced_along(converted.wall.outline, 1500)
    for frame in range(0, 50, 5):
        knots = np.array([sensors[name][frame] for name in ("T2", "T3", "T4")])
        along = np.linspace(0, 2, 200)
        curve = lagrange([0, 1, 2], knots.real)(along) + 1j * lagrange([0, 1, 2], knots.imag)(along)
        gaps = np.abs(curve[:, None] - wall)
        middle = np.average(curve, weights=np.exp(-gaps.min(axis=1) / 4))
        assert found["TBCD"][frame] == pytest.approx(gaps.min(), abs=0.05)
        assert found["TBCL"][frame] == pytest.approx(np.angle(middle - converted.wall.centre, deg=True), abs=0.5)


def test_the_tip_under_a_circular_wall_has_tadas_location():
    wall = CENTRE + RADIUS * np.exp(1j * np.radians(np.arange(0, 181, 2)))
    angles = np.linspace(45, 80, len(TIMES))
    tip = CENTRE + (RADIUS - tip_truth(TIMES)[1]) * np.exp(1j * np.radians(angles))
    found = values_of(derive_variables({"TT": tip}, Traces(wall[:68], PHARYNX + 2)))
    np.testing.assert_allclose(found["TTCL"], angles, atol=2)


@pytest.mark.parametrize("convention", ["tada", "maryland"])
@pytest.mark.parametrize("seed", range(6))
def test_locations_neither_jump_nor_stick(seed, convention):
    """Sensors wander under a bumpy palate, or under none; the tip passes its front end."""
    random = np.random.default_rng(seed)
    times = np.arange(2000) / 500
    homes = {"TT": -12 + 0j, "TB": -28 + 11j, "TM": -40 + 13j, "TD": -52 + 10j}
    if seed % 3 == 0:
        del homes["TM"]

    def wander():
        return sum(1.5 * np.sin(2 * np.pi * random.uniform(1, 6) * times + random.uniform(0, 7)) for _ in range(4))

    sensors = {name: home + wander() + 1j * wander() for name, home in homes.items()}
    palate = PALATE[5::3] + 1j * random.uniform(-1.5, 1.5, 9) if seed % 2 else None
    found = values_of(derive_variables(sensors, Traces(palate), convention))
    for name, used in (("TTCL", ["TT"]), ("TBCL", list(homes)[1:])):
        steepest, stuck = steepness_and_sticking(found[name], [sensors[sensor] for sensor in used])
        assert steepest < 6 and stuck < 0.02, name


def test_a_retracted_tongue_constricts_the_pharynx():
    sensors = talker(TIMES)
    for name, place in (("T2", -55 - 2j), ("T3", -68 - 8j), ("T4", -76 - 20j)):
        sensors[name][0] = place
    found = values_of(derive_variables(sensors, TRACES))
    assert found["TBCD"][0] == pytest.approx(4, abs=0.05) and 165 < found["TBCL"][0] < 195


def test_maryland_convention():
    sensors = talker(TIMES)
    sensors["LL"] += TIMES
    found = values_of(derive_variables(sensors, TRACES, "maryland"))
    np.testing.assert_allclose(found["LP"], TIMES - np.median(TIMES), atol=1e-5)
    np.testing.assert_allclose(found["TTCL"], np.median(sensors["T1"].real) - sensors["T1"].real, atol=1e-4)
    assert np.median(found["TBCL"]) == pytest.approx(0, abs=1e-4)


def test_reversed_axes_give_the_same_variables(converted):
    turned = derive_variables(
        {name: -points for name, points in talker(TIMES).items()}, Traces(-PALATE[::-1], -PHARYNX)
    )
    np.testing.assert_allclose(values_of(turned)["TBCL"], values_of(converted)["TBCL"], atol=1e-3)
    assert len(turned.notes) == 2


def test_wrong_units_are_refused():
    with pytest.raises(InversionError, match="not in mm"):
        derive_variables({name: points / 10 for name, points in talker(TIMES).items()}, Traces())


@pytest.mark.parametrize("palate", [None, PALATE * 1000, PALATE - 15j])
def test_an_absent_or_misplaced_palate_is_estimated(palate):
    conversion = derive_variables(talker(TIMES), Traces(palate))
    assert any("upper hull" in note for note in conversion.notes)
    assert np.corrcoef(values_of(conversion)["TTCD"], tip_truth(TIMES)[1])[0, 1] > 0.95


def test_a_frame_needs_only_the_sensors_that_a_variable_uses():
    sensors = talker(TIMES)
    sensors["MNI"][:], sensors["T4"][5], sensors["T1"][7] = np.nan, np.nan, CENTRE + 1j * (RADIUS + 8)
    masked = {
        name: np.flatnonzero(np.isnan(values)).tolist()
        for name, values in values_of(derive_variables(sensors, TRACES)).items()
    }
    assert masked == {"LA": [], "LP": [], "TTCD": [7], "TTCL": [7], "TBCD": [5], "TBCL": [5]}


@pytest.mark.parametrize(
    ("span", "shift"), [(np.s_[50:51], 15), (np.s_[:4], 20), (np.s_[40:60], 300), (np.s_[100:250], 25), (np.s_[:0], 0)]
)
def test_exactly_the_displaced_samples_are_wild(span, shift):
    points = rows(talker(np.arange(450) / 150)["T1"])
    centre, expected = np.median(points, axis=0), np.zeros(450, bool)
    points[span, 0] += shift
    expected[span] = True
    np.testing.assert_array_equal(mistracked(points, centre, 150), expected)


def test_only_short_inner_gaps_are_bridged():
    line = np.arange(40, dtype=np.float32)[:, None] * np.float32([1, 2])
    values, wild = line.copy(), np.arange(40) == 30
    values[0], values[5:10, 0], values[15:21], values[30] = np.nan, np.nan, np.nan, 900
    cleaned, status = mask_and_bridge(values, wild, 100)
    line[[0, *range(15, 21)]] = np.nan
    np.testing.assert_allclose(cleaned, line)
    assert np.flatnonzero(status == Fate.BRIDGED).tolist() == [5, 6, 7, 8, 9, 30]
