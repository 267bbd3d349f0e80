"""When plain floating point is good enough.

Every node is a probability, and so is the derivative of an output with respect to a node. Underflow
therefore changes an output by at most the smallest normal number for each product. An output far
above that is right; for any other, the case is done again with an exponent beside each number.
"""

import torch

SMALLEST_TRUSTED = {torch.float32: 1e-26, torch.float64: 1e-280}
EXPONENT_OF_ZERO = -1e30
