import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer.main

from inversion.cli import app
from inversion.core.errors import InversionError
from inversion.workflows.recipe_record import RECIPE_RECORD_FILE
from inversion.workflows.recipes import read_recipe

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("recipe", sorted(ROOT.glob("datasets/*.toml")), ids=lambda path: path.name)
def test_every_step_is_a_valid_command(recipe):
    commands = typer.main.get_command(app).commands
    for (name, *arguments), _ in read_recipe(recipe, Path("my runs"), Path("{a} b")):
        assert Path(commands[name].make_context(name, arguments).params["out"]).parts[0] == "my runs"


def test_the_xrmb_experiments_run_on_a_small_stand_in(cli, tmp_path):
    stand_in = runpy.run_path(str(ROOT / "benchmarks/xrmb_stand_in.py"))["make_stand_in"](tmp_path / "xrmb", 4)
    smaller = {"synthesize": ["--sentences", 12, "--speakers", 4, "--per-speaker", 3], "train": ["--steps", 20]}
    for arguments, makes in read_recipe(ROOT / "datasets/xrmb.toml", tmp_path, stand_in):
        fresh = ["--hidden", 24] * (arguments[0] == "train" and "--from" not in arguments)
        status, printed = cli(
            *arguments, *smaller.get(arguments[0], []), *fresh, *["--no-report"] * ("evaluate" in arguments)
        )
        assert status == 0 and (not makes or makes.exists()), printed
    for run, speakers in (("ff-synthetic", 4), ("ar-xrmb", 1), ("ff-fine-tuned", 1)):
        metrics = json.loads((tmp_path / run / "results/metrics.json").read_text())
        assert len(metrics["per_speaker"]) == speakers and "JW18" in metrics["per_speaker"]
        assert len(metrics["smoothed"]) == 6 and metrics["smoothed"]["LA"]["ppmc"] > 0
    assert "ar-fine-tuned" in (tmp_path / "comparison.md").read_text()


def test_a_recipe_skips_what_is_made_and_stops_at_a_failure(cli, tmp_path):
    steps = ['run = "info missing"\nmakes = "{out}"', 'run = "info {out}/missing.h5"']
    (recipe := tmp_path / "recipe.toml").write_text("".join(f"[[step]]\n{step}\n" for step in steps))
    status, printed = cli("run", recipe, "--out", tmp_path)
    assert status == 1 and "(done)" in printed and "step 2 failed" in printed
    with pytest.raises(InversionError, match="needs the corpus's folder"):
        read_recipe(ROOT / "datasets/xrmb.toml", tmp_path)


RECIPE = """
[[step]]
run = "synthesize --out {out}/words.h5"
makes = "{out}/words.h5"
[[step]]
run = "import xrmb {source} --out {out}/real.h5"
makes = "{out}/real.h5"
[[step]]
run = "train {out}/words.h5 --out {out}/ff"
makes = "{out}/ff/model.safetensors"
[[step]]
run = "pack {out}/ff --out {out}/small.safetensors"
makes = "{out}/small.safetensors"
"""


@pytest.fixture
def kitchen(cli, tmp_path, monkeypatch):
    """Runs RECIPE with steps that only make their file, and that fail on a source called `typo`."""
    monkeypatch.chdir(tmp_path)
    started = []

    def run_step(command):
        started.append(command[3])
        if "typo" in command:
            return SimpleNamespace(returncode=1)
        product = Path(command[-1], "model.safetensors") if "train" in command else Path(command[-1])
        product.parent.mkdir(parents=True, exist_ok=True)
        product.touch()
        return SimpleNamespace(returncode=0)

    def run(source, recipe=RECIPE, out="out"):
        started.clear()
        Path("recipe.toml").write_text(recipe)
        status, printed = cli("run", "recipe.toml", source, "--out", out)
        return SimpleNamespace(status=status, printed=printed, started=list(started))

    monkeypatch.setattr("inversion.cli.recipes.subprocess", SimpleNamespace(run=run_step))
    return run


def test_another_source_is_refused(kitchen, tmp_path):
    assert len(kitchen("first").started) == 4
    refused = kitchen("second")
    assert refused.status == 1 and f"was made from {tmp_path / 'first'}" in refused.printed
    assert "(done)" not in refused.printed and not refused.started
    Path("out").rename("moved")
    assert kitchen(tmp_path / "first", out="moved").printed.count("(done)") == 4


def test_a_mistyped_source_can_be_corrected(kitchen):
    assert kitchen("typo").status == 1
    assert kitchen("first").started == ["import", "train", "pack"]


def test_a_changed_command_is_refused_until_all_that_came_of_it_is_gone(kitchen):
    kitchen("first")
    changed = RECIPE.replace("synthesize", "synthesize --seed 1")
    stale = [Path("out/words.h5"), Path("out/ff/model.safetensors"), Path("out/small.safetensors")]
    while stale:
        refused = kitchen("first", changed)
        assert refused.status == 1 and refused.printed.endswith(f"made: {', '.join(map(str, stale))}\n")
        stale.pop(0).unlink()
    assert kitchen("first", changed).started == ["synthesize", "train", "pack"]
    assert kitchen("first", changed).printed.count("(done)") == 4


def test_a_step_may_be_added(kitchen):
    kitchen("first")
    longer = '[[step]]\nrun = "say hi --out {out}/hi.wav"\nmakes = "{out}/hi.wav"' + RECIPE
    assert kitchen("first", longer).started == ["say"]


def test_a_folder_without_a_record_resumes_and_gains_one(kitchen):
    Path("out").mkdir()
    Path("out/words.h5").touch()
    Path("out/real.h5").touch()
    assert kitchen("first").started == ["train", "pack"]
    assert "was made from" in kitchen("second").printed


@pytest.mark.parametrize(("content", "cause"), [("{", "damaged"), ("[]", "damaged"), ('{"format": 2}', "format 2")])
def test_an_unreadable_record_is_named(kitchen, content, cause):
    kitchen("first")
    Path("out", RECIPE_RECORD_FILE).write_text(content)
    refused = kitchen("first")
    assert refused.status == 1 and RECIPE_RECORD_FILE in refused.printed and cause in refused.printed
