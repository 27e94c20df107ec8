"""How hard the random tests try. LANCE_ND_LONG=1 selects the long mode."""

import os

LONG = bool(os.environ.get("LANCE_ND_LONG"))


def effort(quick, long):
    return long if LONG else quick
