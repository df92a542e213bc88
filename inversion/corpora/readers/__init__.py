"""One reader per corpus format. A new format is a new file here and a line in `READERS`."""

from inversion.corpora.readers import ag501, est, folder, labelled, mview, ndi, tada, xrmb
from inversion.corpora.recording import Reader

READERS: dict[str, Reader] = {
    "tada": tada.READER,
    "xrmb": xrmb.READER,
    "mview": mview.READER,
    "est": est.READER,
    "ag501": ag501.READER,
    "ndi": ndi.READER,
    "folder": folder.READER,
    "labelled": labelled.READER,
}
