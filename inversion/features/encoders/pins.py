"""The published encoders whose download is fixed to one commit, and whose content is checked at each load."""

from typing import NamedTuple


class EncoderPin(NamedTuple):
    commit: str
    fingerprints: tuple[str, ...]  # item n is for the weights up to layer n, as higher layers are never read


ENCODER_PINS = {
    # The SHA-256 of this commit's model.safetensors is
    # 8aa76ab2243c81747a1f832954586bc566090c83a0ac167df6f31f0fa917d74a.
    "facebook/wav2vec2-base-960h": EncoderPin(
        "22aad52d435eb6dbaf354bdad9b0da84ce7d6156",
        (
            "09a336a90e39d9e6299af7409cf06902",
            "c7267c8f7f1f039c6bc8ee593faaebfc",
            "c988adea37b4df09003b530e80891fc6",
            "50cde4bbd8e8b901f35998827037ea69",
            "a07966fd0ce2e087b7ae98f811d7aa29",
            "a50c746b9d3b689cbf161e859f757d32",
            "a60889fc2a3bcfcb6a5d124f2dbb3f64",
            "5e675137868cbd86cc0a41fc570585fc",
            "fa0fb0daadd69ddfc3547da8c405735a",
            "316fb3e9654de8fd75acc348826a814e",
            "c68213b9d26aaa4986627ab4a345b72a",
            "ed4e7644d06948498570e3e70fa8a276",
            "214270ed3866a5b4efb2c6bc0e08ca28",
        ),
    ),
}
