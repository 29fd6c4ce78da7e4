import numpy as np
from scipy import ndimage


def random_fields(count=40, largest=24):
    """Seeded noise and smooth fields round 0.5, of every small shape."""
    rng = np.random.default_rng(0)
    for index in range(count):
        noise = rng.normal(size=rng.integers(1, largest, 2))
        yield 0.5 + ndimage.gaussian_filter(noise, index % 3 * 0.7)


def nested_mask():
    """A ring with an island in its hole, a corner pixel, two pixels, and two blobs that meet at a corner."""
    mask = np.zeros((12, 17), bool)
    mask[1:8, 1:8], mask[2:7, 2:7], mask[4, 4] = True, False, True
    mask[-1, -1] = mask[10, 2:4] = mask[0:3, 10:13] = mask[3:5, 13:17] = True
    return mask


def canonical(rings):
    """The rings in an order and from a start that do not depend on the tracer."""
    rolled = (np.roll(ring, -np.lexsort(ring.round(5).T)[0], 0) for ring in rings)
    return sorted(rolled, key=lambda ring: (*ring[0].round(5), len(ring)))


def signed_area(ring):
    x, y = (ring - ring[0]).T
    return (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2
