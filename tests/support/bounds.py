"""How far a sampled figure may be from the truth."""

import math

# A correct profiler strays this far once in more than a million runs.
STANDARD_DEVIATIONS = 5


def assert_share(observed: float, expected: float, samples: float, slack: float = 0.01) -> None:
    """`slack` allows for what is not sampling error, such as a program's start-up."""
    assert samples >= 100, f"{samples} samples are too few to judge a share"
    error = STANDARD_DEVIATIONS * math.sqrt(expected * (1 - expected) / samples) + slack
    assert abs(observed - expected) <= error, f"{observed:.3f} is not {expected:.3f} ± {error:.3f}"
