"""What to distrust in a recording's estimate."""

from inversion.audio.decoding import CLIPPED
from inversion.features.front_ends import Features
from inversion.inference.novelty import Autoassociator

UNLIKE = "the audio is unlike the speech that the model was trained on"


def recording_warnings(of_file: tuple[str, ...], features: Features, novelty: Autoassociator) -> tuple[str, ...]:
    """Those from reading the file, and then those that follow from its sound."""
    if not features.speech.any():
        return (*(warning for warning in of_file if warning != CLIPPED), "no speech was found")
    if novelty.is_novel(features.log_bands, features.speech):
        return (*of_file, UNLIKE)
    return of_file
