"""The background of a table's cell, which says how good or bad a change is."""

import numpy as np

#: Copies of the figures' `WORSE` and `BETTER`, since importing those would load matplotlib.
_WORST, _BEST = np.array([232, 131, 58]), np.array([109, 179, 224])


def heat(gain: float) -> str:
    """Return the shade for a change from -1, the worst, to 1, the best."""
    colour = 255 + min(abs(gain), 1) ** 0.5 * ((_WORST if gain < 0 else _BEST) - 255)
    return "#" + bytes(np.nan_to_num(colour, nan=255).round().astype(int).tolist()).hex()
