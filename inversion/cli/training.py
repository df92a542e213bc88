"""`inversion train`."""

import itertools
import os
from pathlib import Path
from typing import Annotated, Any

import typer

from inversion.cli.display import Overwrite, progress_bars, show_table
from inversion.cli.setting_options import given_settings, with_setting_options
from inversion.core.errors import InversionError

_DEFAULT_RUN = Path("runs/default")
_CPU_DEVICES = 8  # at most; beyond it, each core's share of a batch is too small


def _option(description: str, *names: str) -> Any:
    return typer.Option(*names, help=description, show_default=False)


@with_setting_options
def train(
    corpora: Annotated[
        list[Path] | None, typer.Argument(help="Corpus files. With none, the 420 synthetic words are made and used.")
    ] = None,
    out: Annotated[Path | None, _option("The run's folder. Default: runs/default, or the next free name.")] = None,
    speakers: Annotated[
        int | None,
        typer.Option(min=1, max=10**4, help="How many say those words (default 100). 1 is the classic experiment."),
    ] = None,
    parent: Annotated[str | None, _option("Fine-tune this run or shipped model.", "--from")] = None,
    split: Annotated[str, _option("What the parts may not share: auto, text, speaker or both.")] = "auto",
    test_speakers: Annotated[str, _option("Speakers to test on, with commas between.")] = "",
    test_share: Annotated[float, _option("Held out for testing (default 0.15), if the corpus marks none.")] = 0.15,
    validation_share: Annotated[float, _option("Held out of the rest for validation (default 0.1).")] = 0.1,
    split_file: Annotated[
        Path | None, _option("Lines of a speaker or utterance, then train, validation or test.")
    ] = None,
    each_speaker: Annotated[bool, _option("Leave one speaker out, a run for each.", "--leave-one-speaker-out")] = False,
    noise: Annotated[
        list[Path] | None, _option("Recordings, a folder or a pattern, to mix into adverse copies. Repeatable.")
    ] = None,
    distributed: Annotated[
        bool, _option("Join the job's other processes; see docs/cluster.md.", "--distributed")
    ] = False,
    resume: Annotated[bool, _option("Go on from the run's checkpoint, if it has one.", "--resume")] = False,
    overwrite: Overwrite = False,
    **settings: Any,
) -> None:
    """Train a model. Options left out take the network's own defaults."""
    _start_devices(distributed)
    from inversion.corpora.splits import SplitRule
    from inversion.workflows import experiments, training
    from inversion.workflows.runs import RESULTS

    held_out = tuple(name.strip() for name in test_speakers.split(",") if name.strip())
    rule = SplitRule(split, test_share, validation_share, held_out, split_file)
    options = {
        "split": rule,
        "parent": parent,
        "noise": noise or (),
        "resume": resume,
        "overwrite": overwrite,
        **given_settings(settings),
    }
    if (each_speaker or distributed) and not (corpora and out):
        raise InversionError("--leave-one-speaker-out and --distributed need a corpus and --out")
    if speakers and corpora:
        raise InversionError("--speakers is for the synthetic words, which are used when no corpus is given")
    if each_speaker and distributed:
        raise InversionError("--leave-one-speaker-out runs in one process; for an array job, use --test-speakers")
    out = out or (_DEFAULT_RUN if resume or overwrite else _free_name())
    with progress_bars() as progress:
        try:
            if not corpora:
                evaluation = experiments.synthetic_words(out, speakers, progress=progress, **options)
            elif each_speaker:
                summary = experiments.leave_one_speaker_out(corpora, out, progress=progress, **options)
            elif not training.train(corpora, out, progress=progress, **options):
                return
        except KeyboardInterrupt:
            raise InversionError(f"{out}: stopped; the same command with --resume goes on from here") from None
    if not corpora:
        from inversion.cli.evaluating import show_scores

        show_scores(evaluation)
        print(f"\nThe model is in {out}; plots, metrics.json and report.html are in {out / RESULTS}")
    elif each_speaker:
        rows = [
            (name, *(f"{v:.3f}" if v is not None else "undefined" for v in row.values()))
            for name, row in summary.items()
        ]
        show_table(f"Smoothed PPMC of each held-out speaker; details are in {out}", ("", *summary["mean"]), rows)
    else:
        print(f"Wrote {out}. To score it: inversion evaluate {out} --out {out / RESULTS}")


def _start_devices(distributed: bool) -> None:
    """XLA uses several cores far better as several devices than as one. This must be set before JAX starts."""
    from inversion.core.parallel import cores

    os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(min(cores(), _CPU_DEVICES)))
    if distributed:
        from inversion.training.devices import join_processes

        join_processes()


def _free_name() -> Path:
    numbered = (Path(f"{_DEFAULT_RUN}-{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([_DEFAULT_RUN], numbered) if not path.exists())
