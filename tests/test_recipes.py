import json
import runpy
from pathlib import Path

import pytest
import typer.main

from inversion.cli import app
from inversion.core.errors import InversionError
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
