"""What a whole warp does in one step must equal what its lanes do in general."""

import numpy as np
import pytest
from executor_support import Device


def test_a_shuffle_with_fixed_operands_is_like_any_other(module):
    device, out = Device(), np.full((6, 2, 32, 4), -1, np.int32)
    assert device.run(device.executor.load(module.ptx).kernel("fixed_shuffles"), 1, 32, out, 0)
    assert out[0, 0, 5].tolist() == [1, 4, 6, 4]
    assert np.array_equal(out[:, 0], out[:, 1])


@pytest.mark.parametrize("expected", [1, 31, 32, 33, 64, 100])
def test_arriving_together_is_like_arriving_one_by_one(module, expected):
    device, states = Device(), [np.zeros(97, np.uint64) for _ in range(2)]
    kernel = device.executor.load(module.ptx).kernel("arrivals")
    for out, together in zip(states, (1, 32), strict=True):
        assert device.run(kernel, 1, 96, out, expected, together)
    assert states[0].all()
    assert np.array_equal(*states)
