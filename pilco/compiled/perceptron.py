"""The twin of `stages.Perceptron`, at one vector of points after another.

Each layer's numbers are its weights (before, after), their transpose, its bias and, unless it is
the last, its masks (after, points). `sizes` is the number of layers, then each one's outputs.
"""

from pilco.compiled.jit import helper
from pilco.compiled.lanes import LANES, exp, load, spread, store
from pilco.compiled.matrices import times_lanes
from pilco.compiled.memory import Indices, Matrix, blank, padded, view


@helper
def perceptron(numbers: Matrix, sizes: Indices, x: Matrix, y: Matrix, backward: bool) -> None:
    """Fill y from x. Going `backward`, y holds derivatives, and x is replaced by those by it."""
    layers, points = sizes[0], x.shape[1]
    for p in range(0, points, LANES):
        h, start, trail = blank(len(x), LANES), 0, []
        for k in range(len(x)):
            store(h, k, 0, load(x, k, p))
        for layer in range(layers):
            before, after = sizes[layer] if layer else len(x), sizes[layer + 1]
            weights = view(numbers, start, padded(before), after)
            flipped = view(numbers, start + weights.size, padded(after), before)
            bias = view(numbers, start + 2 * weights.size, 1, after)
            start += 2 * weights.size + bias.size
            masks = view(numbers, start, padded(after), points)
            start += masks.size
            h, slopes = times_lanes(flipped, h, after), blank(after, LANES)
            for k in range(after):
                z = load(h, k, 0) + spread(bias, 0, k)
                if layer + 1 < layers:
                    gate, mask = 1.0 / (1.0 + exp(0.0 - z)), load(masks, k, p)
                    store(slopes, k, 0, mask * gate * (1.0 + z - z * gate))
                    z = z * gate * mask
                store(h, k, 0, z)
            h = h[:after]
            trail.append((weights, slopes))

        if not backward:
            for k in range(len(y)):
                store(y, k, p, load(h, k, 0))
            continue
        for k in range(len(y)):
            store(h, k, 0, load(y, k, p))
        for layer in range(layers - 1, 0, -1):
            slopes = trail[layer - 1][1]
            h = times_lanes(trail[layer][0], h, len(slopes))[: len(slopes)]
            for k in range(len(h)):
                store(h, k, 0, load(h, k, 0) * load(slopes, k, 0))
        h = times_lanes(trail[0][0], h, len(x))
        for k in range(len(x)):
            store(x, k, p, load(h, k, 0))
