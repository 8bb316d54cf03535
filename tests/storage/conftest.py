import numpy as np
import pytest

from mdstats.storage import archive


@pytest.fixture
def flipped_bits_are_noticed():
    def contents(data):
        with np.printoptions(threshold=10**6, floatmode="unique"):
            return repr(archive.read(data))

    def check(data):
        wanted, rng = contents(data), np.random.RandomState(0)
        # The end holds the archive's directory, which has no checksum of its own.
        places = [*rng.randint(len(data), size=60), *range(len(data) - 140, len(data))]
        for place in places:
            changed = bytearray(data)
            changed[place] ^= 1 << rng.randint(8)
            try:
                found = contents(bytes(changed))
            except ValueError as error:
                assert "damaged" in str(error)
            else:
                assert found == wanted

    return check
