"""Names for array types. Shapes are given in the docstrings that use them."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Complexes = NDArray[np.complexfloating]
Integers = NDArray[np.integer]
Booleans = NDArray[np.bool]
Samples = NDArray[np.float32]
