"""The geometry of outlines: tracing, chaining, nesting, measuring, simplifying and filling them."""
