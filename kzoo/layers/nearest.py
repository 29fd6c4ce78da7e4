"""The exact search for each pixel's nearest mask pixel: first along its row, then among the rows.

Both halves work on a *key*, an int32 with a distance in its high bits and an index in its low bits. The minimum of
some keys is the least distance and also says where it was found, and a minimum is far faster than an `argmin`.
"""

from collections.abc import Sequence
from functools import reduce

from keras import ops

from kzoo.layers.base import Tensor

# With these limits, a key just fills an int32.
MAX_DISTANCE = 2**13 - 1
_COLUMN_BITS, _BLOCK_BITS = 17, 4
MAX_WIDTH = 2**_COLUMN_BITS
_BLOCK = 2**_BLOCK_BITS  # rows are searched in blocks of this many; a row's place in its block is its *slot*
_LARGEST_KEY = 2**31 - 1
_TALL = 1024  # with fewer rows, XLA tries every row about as fast as it rules some out, or faster


def nearest_in_row(is_mask: Tensor) -> tuple[Tensor, Tensor]:
    """For `(height, width, planes)` booleans, the distance to the row's nearest mask pixel, and its column.

    Each pixel asks its neighbours 1, 2, 4, ... columns away for their nearest, so a few passes cross the row.
    """
    passes = min(is_mask.shape[1] or MAX_DISTANCE, MAX_DISTANCE).bit_length()
    width = ops.shape(is_mask)[1]
    columns = ops.arange(width, dtype="int32")
    steps = ops.convert_to_tensor([2**power for power in range(passes)], "int32")
    lefts, rights = ops.maximum(columns - steps[:, None], 0), ops.minimum(columns + steps[:, None], width - 1)

    def ask_neighbours(index: Tensor, keys: Tensor) -> Tensor:
        offers = ops.minimum(ops.take(keys, lefts[index], 0), ops.take(keys, rights[index], 0))
        offers += steps[index] * MAX_WIDTH
        return _shaped_like(ops.minimum(keys, offers), keys)

    # Columns go first, where taking one copies a single run of memory.
    keys = ops.where(_transposed(is_mask), columns[:, None, None], MAX_DISTANCE * MAX_WIDTH)
    keys = _transposed(ops.fori_loop(0, passes, ask_neighbours, keys))
    return ops.right_shift(keys, _COLUMN_BITS), ops.bitwise_and(keys, MAX_WIDTH - 1)


def nearest_among_rows(squared: Tensor) -> tuple[Tensor, Tensor]:
    """From `(height, columns)` squared distances along rows, those in the plane, and the row that gives each."""
    height = ops.shape(squared)[0]
    slots = ops.arange(_BLOCK, dtype="int32")[:, None]
    rows = ops.arange((height + _BLOCK - 1) // _BLOCK, dtype="int32") * _BLOCK + slots
    # The last block is filled with copies of the last row, which lose to it for being further away.
    sources = ops.take(squared, ops.minimum(rows, height - 1), 0) * _BLOCK + slots[..., None]  # (slot, block, column)
    if (squared.shape[0] or _TALL) < _TALL:
        keys, block = _try_every_block(sources, ops.arange(height, dtype="int32"))
    else:
        _, answers = _try_every_block(sources, rows[0])
        keys, block = (found[:height] for found in _try_between(sources, answers))
    return ops.right_shift(keys, _BLOCK_BITS), block * _BLOCK + ops.bitwise_and(keys, _BLOCK - 1)


def _try_every_block(sources: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """For each pixel of `rows`, the least key in its column, and the block that holds it."""
    _, blocks, columns = ops.shape(sources)
    offsets = ops.arange(_BLOCK, dtype="int32")[:, None, None] - rows[:, None]  # (slot, row, 1)

    def try_block(block: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        keys, best_block = state
        offers = _least_over_slots(sources[:, block], ops.unstack(_cost_of_rows(offsets + block * _BLOCK), _BLOCK))
        return _keep_better(keys, best_block, offers, block)

    shape = ops.shape(rows)[0], columns
    return ops.fori_loop(0, blocks, try_block, (ops.full(shape, _LARGEST_KEY, "int32"), ops.zeros(shape, "int32")))


def _try_between(sources: Tensor, answers: Tensor) -> tuple[Tensor, Tensor]:
    """The same for every pixel, given the `answers`: the best block for the first pixel of each block.

    Going down a column, the nearest row never moves up. So a block of pixels need only ask the blocks from its own
    answer to the next block's, which are two on average.
    """
    asking, answering, first_pairs = _pairs_of_blocks(answers)
    # Two slots are less than a block apart, so each answering slot reads a window of the same costs.
    costs = _cost_of_rows(ops.arange(1 - _BLOCK, _BLOCK, dtype="int32")[:, None, None] + (asking - answering) * _BLOCK)
    windows = [costs[_BLOCK - 1 - slot : 2 * _BLOCK - 1 - slot] for slot in range(_BLOCK)]
    keys = _least_over_slots(_pick(sources, answering), windows)  # (asking slot, pair, column)
    keys, block = (
        ops.reshape(ops.transpose(_pick(found, first_pairs), (1, 0, 2)), (-1, ops.shape(sources)[2]))
        for found in _best_of_later_pairs(keys, asking, answering, sources.shape[1])
    )
    return keys, block


def _pairs_of_blocks(answers: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The pairs to try, as `(pair, column)` asking and answering blocks, and each asking block's first pair.

    From one pair to the next, one of the two blocks moves down by one. So a pair's number is the sum of its
    blocks, and every column has equally many pairs.
    """
    blocks, columns = ops.shape(answers)
    pairs = 2 * blocks - 1
    first_pairs = ops.arange(blocks, dtype="int32")[:, None] + answers
    places = ops.reshape(first_pairs * columns + ops.arange(columns, dtype="int32"), (-1, 1))
    is_first = ops.scatter(places, ops.ones_like(places[:, 0]), (pairs * columns,))
    asking = ops.maximum(ops.cumsum(ops.reshape(is_first, (pairs, columns)), 0) - 1, 0)
    return asking, ops.arange(pairs, dtype="int32")[:, None] - asking, first_pairs


def _best_of_later_pairs(keys: Tensor, asking: Tensor, answering: Tensor, blocks: int | None) -> tuple[Tensor, Tensor]:
    """Each pair's best keys and blocks among the later pairs of its asking block, by looking 1, 2, 4, ... ahead."""
    pairs = ops.shape(asking)[0]

    def look_ahead(_: Tensor, state: tuple[Tensor, Tensor, Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        keys, block, step = state
        ahead = ops.minimum(ops.arange(pairs, dtype="int32") + step, pairs - 1)
        barrier = ops.where(ops.take(asking, ahead, 0) == asking, 0, _LARGEST_KEY)  # against another block's keys
        offers = ops.maximum(ops.take(keys, ahead, 1), barrier)
        return *_keep_better(keys, block, offers, ops.take(block, ahead, 1)), 2 * step

    # A block asks no more blocks than there are, and none beyond the largest distance up or down.
    within_reach = 2 * (MAX_DISTANCE // _BLOCK + 3)
    passes = (min(blocks or within_reach, within_reach) - 1).bit_length()
    start = keys, ops.broadcast_to(answering, ops.shape(keys)), ops.convert_to_tensor(1, "int32")
    keys, block, _ = ops.fori_loop(0, passes, look_ahead, start)
    return keys, block


def _cost_of_rows(offsets: Tensor) -> Tensor:
    """What going up or down so many rows adds to a key. It levels off where it can no longer win, not to overflow."""
    offsets = ops.minimum(ops.abs(offsets), MAX_DISTANCE + 1)
    return offsets * offsets * _BLOCK


def _least_over_slots(keys: Tensor, costs: Sequence[Tensor]) -> Tensor:
    """The least of `keys[slot] + costs[slot]`. XLA makes these one pass, which is faster than its own reduction."""
    return reduce(ops.minimum, (key + cost for key, cost in zip(ops.unstack(keys, _BLOCK), costs, strict=True)))


def _keep_better(keys: Tensor, block: Tensor, offers: Tensor, offered_block: Tensor) -> tuple[Tensor, Tensor]:
    """The lesser keys, and the block that each came from. The earlier keeps a tie."""
    least = ops.minimum(keys, offers)
    return _shaped_like(least, keys), _shaped_like(ops.where(least < keys, offered_block, block), block)


def _shaped_like(values: Tensor, before: Tensor) -> Tensor:
    """A TensorFlow loop must be shown that its state keeps its shape."""
    return ops.reshape(values, ops.shape(before))


def _pick(values: Tensor, indices: Tensor) -> Tensor:
    """`values[slot, indices[i, column], column]` for every slot. `take_along_axis` would copy the indices for each."""
    columns = ops.shape(values)[2]
    return ops.take(ops.reshape(values, (_BLOCK, -1)), indices * columns + ops.arange(columns, dtype="int32"), 1)


def _transposed(planes: Tensor) -> Tensor:
    """The first two axes swapped. Flattening makes PyTorch move the values, which it otherwise leaves scattered."""
    swapped = ops.transpose(planes, (1, 0, 2))
    return ops.reshape(ops.reshape(swapped, (-1,)), ops.shape(swapped))
