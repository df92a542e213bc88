"""The tier in which an alignment says what someone should check."""

from inversion.core.utterance import Labels

DOUBT = "doubt"
_NAMED_DOUBTS = 3  # in a warning


def doubt_warnings(tiers: Labels) -> tuple[str, ...]:
    """What any "doubt" tier says, in short."""
    doubts = [doubt for doubt in tiers.get(DOUBT, ()) if doubt.text.strip()]
    named = [f"{doubt.start:.2f} to {doubt.end:.2f} s, {doubt.text}" for doubt in doubts[:_NAMED_DOUBTS]]
    more = f"; and {len(doubts) - _NAMED_DOUBTS} more" if len(doubts) > _NAMED_DOUBTS else ""
    return (f"check the alignment where the tier {DOUBT!r} marks it: {'; '.join(named)}{more}",) if doubts else ()
