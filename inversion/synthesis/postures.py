"""Where each English phone wants the articulators of natural speech, and how firmly.

Lengths are millimetres. The values are set from summary statistics: the vowel means and covariances of two
speakers of the X-ray Microbeam database (Westbury, Turner and Dembowski 1994), the phone means of Sivaraman et al.'s
network trained on it, and the means of two STEM-E2VA speakers over model-labelled phones.
The pause postures follow the lips of GRID's speaker s1 (Cooke, Barker, Cunningham and Shao 2006).
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

# jaw: height of the lower teeth. lips: the gap between them. pout: their protrusion. tuck: 1 with the lower lip at the
# teeth. front: how far forward the tongue body is. body, dorsum: the height of its middle and of its back.
# reach: how far forward the tip is. tip: its gap to the roof. Gaps are 0 at contact; other lengths are 0 on average.
PARTS = ("jaw", "lips", "pout", "tuck", "front", "body", "dorsum", "reach", "tip", "velum", "glottis")

# A digit marks the two ends of a diphthong. LD is the dark /l/, DX the flap, _ a pause just before speech, and
# REST the earlier part of a long one.
_TARGETS = """
         jaw    lips    pout    tuck   front    body  dorsum   reach     tip   velum glottis
IY       0.0     8.3    -1.2       0     5.7     6.1     4.1     3.2     3.1    -0.1       0
IH      -1.0     9.0    -1.2       0     3.6     3.6     2.6     2.0     4.3    -0.1       0
EY1     -3.5    13.0    -1.2       0     3.2     2.3     1.8     1.0     7.8    -0.1       0
EY2     -1.3     9.8    -1.2       0     5.3     5.7     4.0     2.8     4.2    -0.1       0
EH      -4.0    14.0    -1.1       0    -0.3    -4.2    -4.0    -0.8    10.3    -0.1       0
AE      -6.7    17.5    -1.0       0     0.2    -4.3    -4.2    -0.8    13.0    -0.1       0
AA      -6.7    17.0     0.5       0    -6.5    -9.5    -7.8    -7.0    17.5    -0.1       0
AO      -3.7     9.8     3.8       0    -8.3    -8.2    -4.3    -9.0    18.0    -0.1       0
AH      -3.6    12.7    -0.1       0    -3.8    -6.6    -5.2    -3.8    12.0    -0.1       0
AX      -0.3     6.8     0.0       0    -0.7    -1.3    -1.2    -0.5     5.7    -0.1       0
OW1     -3.0     9.0     3.2       0    -6.8    -5.8    -2.5    -7.2    14.5    -0.1       0
OW2     -0.6     4.3     4.0       0    -7.8    -3.4     1.0    -8.2    13.0    -0.1       0
UH      -0.3     5.2     3.5       0    -3.3    -1.7     1.0    -3.8     9.0    -0.1       0
UW       1.2     2.8     4.2       0    -0.3     3.0     3.8    -2.3     5.8    -0.1       0
ER      -0.5     6.8     1.1       0    -2.0     1.5    -2.0    -6.5     5.2    -0.1       0
AY1     -7.2    18.5    -0.6       0    -5.5    -9.0    -7.5    -5.8    17.0    -0.1       0
AY2     -2.7    11.8    -0.9       0     2.5     2.0     1.3     0.7     7.3    -0.1       0
AW1     -7.2    18.5    -0.6       0    -3.5    -8.0    -6.8    -4.2    16.5    -0.1       0
AW2     -2.7     8.0     2.0       0    -7.5    -6.5    -2.5    -7.7    14.5    -0.1       0
OY1     -2.5     7.0     3.2       0    -8.5    -6.3    -1.5    -9.2    16.5    -0.1       0
OY2     -1.2     9.3    -0.3       0     2.5     2.8     1.8     0.7     6.2    -0.1       0
P        0.5    -4.2    -0.2       0    -1.3    -2.5    -2.0    -1.5     8.7    -0.1     0.4
B        0.3    -4.0    -0.2       0    -1.3    -2.5    -2.0    -1.5     8.7    -0.1       0
M        0.0    -4.0    -0.2       0    -0.8    -2.0    -1.5    -1.0     8.0     0.2       0
F        1.7     1.0    -0.1       1    -1.0    -1.5    -1.3    -0.8     6.8    -0.1     0.4
V        1.4     1.2    -0.1       1    -1.0    -1.5    -1.3    -0.8     6.5    -0.1       0
TH       0.2     4.8    -0.3       0     2.0    -2.8    -3.2     7.0     1.8    -0.1     0.4
DH       0.2     4.8    -0.3       0     2.0    -2.5    -3.0     6.5     1.3    -0.1       0
T        2.3     4.9     0.1       0     2.6     1.9     0.4     3.5    -3.0    -0.1     0.4
D        1.8     5.0     0.1       0     2.8     1.9     0.4     3.5    -3.0    -0.1       0
N        0.9     5.2    -0.1       0     2.5     1.6     0.4     3.2    -3.0     0.2       0
DX       0.2     6.5     0.0       0     1.3     0.8    -0.2     1.8    -2.3    -0.1       0
S        3.3     4.2    -0.2       0     1.6    -0.2    -1.4     4.0     1.0    -0.1     0.4
Z        3.1     4.2    -0.2       0     1.6    -0.2    -1.4     4.0     1.0    -0.1       0
SH       3.3     6.6     2.0       0     2.2     4.0     1.4    -0.8     1.0    -0.1     0.4
ZH       3.1     6.6     2.0       0     2.2     4.0     1.4    -0.8     1.0    -0.1       0
CH       3.3     5.7     1.6       0     2.8     4.4     1.5     0.0    -2.3    -0.1     0.4
JH       3.1     5.7     1.6       0     2.8     4.4     1.5     0.0    -2.3    -0.1       0
K        0.0     6.8     0.0       0     1.3     4.0    12.2    -1.0     6.8    -0.1     0.4
G        0.0     6.3     0.0       0     1.3     4.0    12.2    -1.0     6.8    -0.1       0
NG      -0.5     7.0    -0.2       0     1.3     4.0    12.2    -1.0     6.6     0.2       0
L       -0.8     6.5    -0.1       0    -2.5    -3.5    -3.0     1.5     1.2    -0.1       0
LD      -1.0     6.5     0.3       0    -7.0    -6.0    -1.5    -1.5     5.5    -0.1       0
R        0.5     4.3     1.6       0    -2.0     2.2    -1.3    -6.8     4.4    -0.1       0
W        0.7     1.5     3.1       0    -6.0    -2.5     2.5    -6.8    12.5    -0.1       0
Y        1.0     6.3     0.3       0     6.0     6.1     4.2     3.5     2.5    -0.1       0
HH      -2.5    11.5    -0.3       0    -0.5    -0.7    -0.2    -1.3     9.0    -0.1     0.4
Q       -1.0     8.5     0.0       0     0.0     0.0     0.0     0.0     7.0    -0.1    -0.5
_        0.0     6.0    -0.2       0     0.0    -0.7    -0.7     0.0     6.3   -0.05       0
REST     0.8     3.0    -0.2       0     0.0     0.0     0.0     0.0     5.0   -0.05       0
"""

# How firmly a target is held, against 1 for a vowel's. A part that a phone hardly holds follows the neighbours.
_FIRMNESS = """
           jaw    lips    pout    tuck   front    body  dorsum   reach     tip   velum glottis
vowel        1       1       1       1       1       1       1       1       1       1       1
P,B,M     0.25      30     0.4       1    0.08    0.08    0.08    0.08     0.3       3       2
F,V          2      10       1       3    0.08    0.08    0.08    0.08     0.5       2       2
TH,DH        1     0.3     0.2       1     0.7     0.8     0.6       5       6       2       2
T,D,N      1.2     0.3    0.12       1     0.8     0.5     0.3       2      20       3       2
DX         0.5     0.1     0.1       1     0.2     0.2     0.2       1      20       2       2
S,Z          4     1.2     0.3       1     2.5       2     1.5       5       8       2       2
SH,ZH        4       1     1.5       1       2       2       1       5       8       2       2
CH,JH        4       1     1.5       1       2       2       1       5      15       2       2
K,G,NG    0.25     0.2     0.1       1     0.3     1.2      25     0.3       1       3       2
L,LD       0.4     0.3     0.2       1     1.2     1.2     0.7     1.2       3       1       1
R          0.7     0.6     0.6       1       1       1       1       2     1.5       1       1
W            1       5       3       1       2     1.5       2     1.5     1.5       1       1
Y            1     0.5     0.3       1       3       3       2       1       1       1       1
HH,Q       0.1     0.1    0.05       1    0.05    0.05    0.05    0.05     0.1       1       2
_         0.05    0.05    0.05       1    0.03    0.03    0.03    0.03    0.05     0.3     0.5
REST      0.05     0.1    0.05       1    0.03    0.03    0.03    0.03    0.05     0.3     0.5
"""


class Posture(NamedTuple):
    targets: Float[np.ndarray, " parts"]
    firmness: Float[np.ndarray, " parts"]


def _rows(table: str) -> dict[str, Float[np.ndarray, " parts"]]:
    rows = [line.split() for line in table.strip().splitlines()[1:]]
    return {name: np.array(values, float) for names, *values in rows for name in names.split(",")}


_HELD = _rows(_FIRMNESS)
POSTURES = {name: Posture(targets, _HELD.get(name, _HELD["vowel"])) for name, targets in _rows(_TARGETS).items()}
