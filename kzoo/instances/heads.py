"""What a network predicts at each pixel so that touching objects can be told apart.

Outputs are `(height, width, 5)` arrays, raw from the network's last layer. Every head describes the object that
the pixel belongs to, from that pixel's point of view, so overlapping tiles can be averaged before decoding.
"""

HEADS = ("inside", "depth", "down", "right", "size")
INSIDE = 0  # the logit that the pixel is in an object
DEPTH = 1  # the logit of its distance from the object's edge, as a share of the object's greatest
DOWN, RIGHT = 2, 3  # the way to the object's centre, in units of `OFFSET_UNIT`
SIZE = 4  # the natural logarithm of the object's diameter over `WORKING_DIAMETER`

OFFSET_UNIT = 8.0  # pixels
WORKING_DIAMETER = 24.0  # pixels; images are resized so that their typical object is this wide
