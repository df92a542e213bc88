"""The architectures. A new one is a `Network` in its own file and a line in `NETWORKS`."""

from inversion.core.errors import InversionError
from inversion.networks.autoregressive import Autoregressive
from inversion.networks.base import Network
from inversion.networks.bigru import BidirectionalGru
from inversion.networks.codebook import Codebook
from inversion.networks.feedforward import FeedForward, LinearMap
from inversion.networks.tdnn import TimeDelay

NETWORKS: dict[str, type[Network]] = {
    "ff": FeedForward,
    "ar": Autoregressive,
    "bigru": BidirectionalGru,
    "tdnn": TimeDelay,
    "linear": LinearMap,
    "codebook": Codebook,
}


def network_class(name: str) -> type[Network]:
    """The architecture of this name."""
    if name not in NETWORKS:
        raise InversionError(f"unknown network {name!r}; choose from {', '.join(NETWORKS)}")
    return NETWORKS[name]
