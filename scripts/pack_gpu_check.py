"""Packs all that `check_gpu.py` needs on an offline GPU machine into one folder: code, wheels and data."""

import argparse
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from PIL import Image

from kzoo import ImageSpec
from kzoo.data import find_pairs
from kzoo.data.samples import load_folder

ROOT = Path(__file__).parents[1]
PACK = ROOT / ".gpu-check"
MOST_MIB = 64
# What a usual CUDA image lacks. The packed data needs no imagecodecs, nibabel or pydicom, which are large.
WHEELS = (
    "annotated-types keras loky namex nvidia-ml-py optree orjson platformdirs pydantic pydantic-core "
    "roifile segmentation-models-pytorch shapely typing-extensions typing-inspection"
)
PLATFORMS = ("manylinux_2_28_x86_64", "manylinux_2_27_x86_64", "manylinux_2_17_x86_64", "manylinux2014_x86_64")
MOST_IMAGES = {"train": 512, "test": 64}


def pack_code() -> None:
    """The package and the scripts. The check trains from the start, so it needs no presets."""
    for name in ("kzoo", "scripts"):
        shutil.copytree(ROOT / name, PACK / name, ignore=shutil.ignore_patterns("__pycache__"))


def pack_wheels(names: list[str], python_version: str) -> None:
    """In the versions that are installed here, since the tests have passed with those."""
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
    command += [f"--python-version={python_version}", *(f"--platform={platform}" for platform in PLATFORMS)]
    subprocess.run([*command, f"--dest={PACK / 'wheels'}", *map(_pinned, names)], check=True)


def _pinned(name: str) -> str:
    try:
        return f"{name}=={metadata.version(name)}"
    except metadata.PackageNotFoundError:
        return name


def pack_data(source: Path, out: Path, most: int) -> None:
    """Evenly spread images of a labelled folder as 256² JPEGs, with masks of one class."""
    pairs = find_pairs(source)
    samples = load_folder(_spread(pairs, most), ImageSpec(), labels="all", group_by="image").train
    out.mkdir(parents=True)
    for number, sample in enumerate(_spread(samples, most)):
        image, mask = sample.read()
        Image.fromarray(image).save(out / f"{number}.jpg", quality=90)
        Image.fromarray(mask > 0).save(out / f"{number}_mask.png")


def _spread(items: list, most: int) -> list:
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def working_tree() -> list[Path]:
    """The files that git does not ignore."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    return [ROOT / name for name in names.split("\0")]


def mebibytes(paths: list[Path]) -> float:
    """The size of the files among `paths`."""
    return sum(path.stat().st_size for path in paths if path.is_file()) / 2**20


def main() -> None:
    """Replaces the pack, and fails if it and the working tree are too large to travel together."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the labelled folders train and test")
    parser.add_argument("--python-version", default="3.12", help="the GPU machine's")
    parser.add_argument("--also", nargs="+", default=[], metavar="PACKAGE", help="more that the GPU machine lacks")
    options = parser.parse_args()
    shutil.rmtree(PACK, ignore_errors=True)
    pack_code()
    pack_wheels([*WHEELS.split(), *options.also], options.python_version)
    for part, most in MOST_IMAGES.items():
        pack_data(options.data / part, PACK / "data" / part, most)
    packed, tree = mebibytes(list(PACK.rglob("*"))), mebibytes(working_tree())
    print(f"{PACK.name} takes {packed:.1f} MiB, and {packed + tree:.1f} MiB with the working tree.")
    if packed + tree > MOST_MIB:
        sys.exit(f"That is more than {MOST_MIB} MiB. Send {PACK.name} alone; it needs nothing else.")
    print(f"On the GPU machine, run: python {PACK.name}/scripts/check_gpu.py")


if __name__ == "__main__":
    main()
