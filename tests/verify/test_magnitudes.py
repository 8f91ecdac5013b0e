"""The magnitudes of large products, which may be worked out in fp32."""

import numpy as np
import pytest

from blastrace.verify.bounded import Bounded, product


@pytest.mark.parametrize("scale", [1, 1e-25, 1e-50, 1e25, 1e50, 0])
def test_each_is_right_whatever_the_range_of_a_row(scale):
    a, b = np.random.default_rng(0).standard_normal((2, 1, 512, 512))
    a[0, 7] *= scale
    b[0, :, 9] *= scale
    with np.errstate(all="ignore"):
        magnitude = product(Bounded.of(a), Bounded.of(b)).magnitude
    np.testing.assert_allclose(magnitude, np.einsum("bij,bjk->bik", abs(a), abs(b)), rtol=512 * 2.0**-24)
