"""Gives each input its own name among the outputs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path, PurePosixPath

from kzoo.io import Source
from kzoo.io.sources import folded, suffix_of


def _with_suffix(source: Source) -> str:
    return source.name.name + suffix_of(source.files[0]).replace(".", "_")


def _with_folder(source: Source) -> str:
    return f"{source.files[0].parent.resolve().name}_{source.name.name}"


def other_names(source: Source, holder: str) -> Iterator[str]:
    """Names to try for a source whose own is held by the results of the file `holder`."""
    differs_in_suffix = suffix_of(Path(holder)) != suffix_of(source.files[0])
    name = source.name.with_name(_with_suffix(source) if differs_in_suffix else _with_folder(source))
    yield str(name)
    yield from (f"{name}_{number}" for number in count(2))


def output_names(sources: Sequence[Source]) -> list[PurePosixPath]:
    """Each source's own name; where that clashes, with its suffix, its folder or a number added."""
    names = [source.name for source in sources]
    for rename in (_with_suffix, _with_folder):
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
