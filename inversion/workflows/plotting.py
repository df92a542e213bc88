"""From files on disk to figures on disk: what `inversion plot` does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from inversion.core.errors import InversionError
from inversion.core.files import PathLike, refuse_existing
from inversion.reporting.mouth_figures import GIF_SECONDS, write_gif
from inversion.reporting.outputs import IMAGE_FORMATS, Writer, write_together
from inversion.reporting.plotting import chart, load_scene
from inversion.reporting.style import WIDTH, figure_writer
from inversion.reporting.trajectories import PAGE_SECONDS, page_writers
from inversion.workflows.study_files import TOKENS, table_path


@dataclass(frozen=True)
class PlotOptions:
    """Those of `inversion plot`."""

    models: Sequence[PathLike] = ()
    utterance: str = ""
    labels: PathLike | None = None
    truth: PathLike | None = None
    channels: Sequence[str] = ()
    start: float = 0.0
    end: float | None = None
    raw: bool = False
    gestures: bool = False
    width: float = WIDTH
    page_seconds: float = PAGE_SECONDS
    speed: float = 1.0
    overwrite: bool = False
    landmarks: bool = False
    by: Sequence[str] = ()
    where: Sequence[str] = ()
    align: str = ""
    window: float = 0.15
    normalise: bool = False


def plot(
    sources: Sequence[PathLike],
    out: PathLike,
    options: PlotOptions = PlotOptions(),
    warn: Callable[[str], object] = lambda message: None,
) -> list[Path]:
    """Trajectories for a recording or a corpus, means for a study, learning curves for runs, or scores."""
    out, paths = Path(out), [Path(source) for source in sources]
    kind = out.suffix.lower().removeprefix(".")
    if kind not in (*IMAGE_FORMATS, "gif"):
        raise InversionError(f"{out}: the name must end in .{', .'.join(IMAGE_FORMATS)} or .gif")
    refuse_existing(out, options.overwrite)
    writers: dict[Path, Writer]
    are_folders = all(path.is_dir() or path.suffix.lower() == ".json" for path in paths)
    if kind == "gif" and (are_folders or options.by):
        raise InversionError(f"{out}: a GIF needs a recording or a corpus")
    if options.by:
        writers = {out: figure_writer(partial(_contrast_figure, paths, options))}
    elif options.where or options.align or options.normalise or _is_study(paths[0]):
        raise InversionError(f"{paths[0]}: for mean trajectories, name a column of tokens.tsv with --by")
    elif are_folders:
        writers = {out: figure_writer(partial(chart, paths, options.width))}
    elif len(paths) > 1:
        raise InversionError(f"{paths[1]}: plot draws one recording at a time; `inversion invert --plot` draws many")
    else:
        scene = load_scene(paths[0], options.models, options.utterance, options.labels, options.truth)
        for warning in dict.fromkeys(warning for one in scene.estimates.values() for warning in one.warnings):
            warn(f"{scene.title}: {warning}")
        if kind == "gif":
            end = options.start + GIF_SECONDS if options.end is None else options.end
            writers = {out: partial(write_gif, scene, start=options.start, end=end, speed=options.speed)}
        else:
            looks = {name: getattr(options, name) for name in ("channels", "raw", "gestures", "landmarks", "width")}
            writers = page_writers(scene, out, options.start, options.end, options.page_seconds, **looks)
    return write_together(writers, options.overwrite)


def _is_study(path: Path) -> bool:
    return path.suffix.lower() == ".tsv" or table_path(path, TOKENS).exists()


def _contrast_figure(paths: Sequence[Path], options: PlotOptions) -> Figure:
    from inversion.reporting.condition_figures import contrast_figure
    from inversion.workflows.contrasts import load_contrast

    if len(paths) > 1 or not (paths[0].is_dir() or _is_study(paths[0])):
        raise InversionError(f"{paths[-1]}: --by needs one folder of results, or a token table in it")
    choices = {name: getattr(options, name) for name in ("by", "where", "channels", "align", "window", "normalise")}
    return contrast_figure(load_contrast(paths[0], **choices), options.width)
