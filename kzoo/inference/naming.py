"""Gives each input its own name among the outputs."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from kzoo.io import Source
from kzoo.io.sources import folded, suffix_of


def output_names(sources: Sequence[Source]) -> list[PurePosixPath]:
    """Each source's own name; where that clashes, with its suffix, its folder or a number added."""
    names = [source.name for source in sources]
    renamings: tuple[Callable[[Source], str], ...] = (
        lambda source: source.name.name + suffix_of(source.files[0]).replace(".", "_"),
        lambda source: f"{source.files[0].resolve().parent.name}_{source.name.name}",
    )
    for rename in renamings:
        counts = Counter(folded(str(name)) for name in names)
        proposed = [
            source.name.with_name(rename(source)) if counts[folded(str(name))] > 1 else name
            for source, name in zip(sources, names, strict=True)
        ]
        counts = Counter(folded(str(name)) for name in proposed)
        names = [new if counts[folded(str(new))] == 1 else old for old, new in zip(names, proposed, strict=True)]
    return _numbered(names)


def _numbered(names: list[PurePosixPath]) -> list[PurePosixPath]:
    own, uses, unique = {folded(str(name)) for name in names}, Counter[str](), []
    for name in names:
        key, candidate = folded(str(name)), name
        uses[key] += 1
        while uses[key] > 1 and folded(str(candidate := name.with_name(f"{name.name}_{uses[key]}"))) in own:
            uses[key] += 1
        own.add(folded(str(candidate)))
        unique.append(candidate)
    return unique
