"""What a fine-tuned model keeps of its parent.

A channel that no corpus has would drift into nonsense as the shared layers change, so the parent's own estimate of it
becomes a target.
"""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from inversion.core.channels import Channel
from inversion.core.clock import FRAME_RATE
from inversion.core.parallel import ordered_map
from inversion.core.progress import Progress
from inversion.core.tracks import Tracks
from inversion.inference.model import Analysis, Model, analyse_utterance
from inversion.training.data import Example


def inherit_targets(
    examples: Sequence[Example], parent: Model, channels: tuple[Channel, ...], progress: Progress
) -> tuple[list[Example], Float[np.ndarray, " channels"]]:
    """The examples with the parent's estimate of these channels, and the mean variance of that estimate's error."""
    parent = parent.with_all_channels()
    columns = [parent.names.index(channel.name) for channel in channels]

    def analysed(example: Example) -> tuple[Example, Analysis, str]:
        _, analysis, speaker = analyse_utterance(parent, example.read())
        return example, analysis, speaker

    taught, variances = [], []
    for example, estimate in parent.invert_each(ordered_map(analysed, examples)):
        taught.append(example._replace(inherited=Tracks(channels, estimate.smoothed[:, columns], FRAME_RATE)))
        variances.append(estimate.speech_variance()[columns])
        progress("Estimating the channels to keep", len(taught), len(examples))
    return taught, np.mean(variances, axis=0)
