"""The architectures. A new one is a `Network` in its own file and a line in `NETWORKS`."""

from inversion.core.errors import InversionError
from inversion.networks.autoregressive import Autoregressive
from inversion.networks.base import Network
from inversion.networks.bigru import BidirectionalGru
from inversion.networks.codebook import Codebook
from inversion.networks.feedforward import FeedForward, Linear
from inversion.networks.tdnn import TimeDelay

NETWORKS: dict[str, type[Network]] = {
    "ff": FeedForward,
    "ar": Autoregressive,
    "bigru": BidirectionalGru,
    "tdnn": TimeDelay,
    "linear": Linear,
    "codebook": Codebook,
}


def network_class(name: str) -> type[Network]:
    if name not in NETWORKS:
        raise InversionError(f"unknown network {name!r}; choose from {', '.join(NETWORKS)}")
    return NETWORKS[name]
