"""What every other part stands on: errors, messages, specs, the cache, atomic files and workers."""
