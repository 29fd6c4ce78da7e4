"""Drawn images, files of every kind, and fresh processes."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image
from pydicom.uid import MRImageStorage, generate_uid
from scipy import ndimage

ROOT = Path(__file__).parents[1]


def disc(shape=(64, 64), centre=None, radius=14):
    centre = centre or [side * share for side, share in zip(shape, (0.4, 0.55, 0.45), strict=False)]
    return sum((axis - at) ** 2 for axis, at in zip(np.indices(shape), centre, strict=True)) <= radius**2


def picture(mask):
    return np.where(mask, 220, 30).astype(np.uint8)


def dice(first, second):
    first, second = np.asarray(first) > 0, np.asarray(second) > 0
    return 2 * (first & second).sum() / (first.sum() + second.sum())


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels * np.uint8(255) if pixels.dtype == bool else pixels).save(path, **options)
    return path


def labelled_folder(folder, names, shape=(64, 64)):
    """Bright discs with their masks beside them."""
    rng = np.random.default_rng(len(names))
    for name in names:
        mask = disc(shape, list(rng.uniform(0.3, 0.7, 2) * shape), rng.uniform(0.15, 0.25) * min(shape))
        save(folder / f"{name}.png", picture(mask))
        save(folder / f"{name}_mask.png", mask)
    return folder


def brightness_model(**spec):
    from kzoo import ImageSpec
    from kzoo.models import UNet

    names = {"size": 64, "channels": ("t1", "flair", "t2"), "stand_in": "flair", "classes": ("spot",)}
    model = UNet(widths=(1,), stem_stride=1, spec=ImageSpec(**names | spec))
    weights = model.named_weights()
    for name in ("down0_1/kernel", "down0_2/kernel"):
        kernel = np.zeros(weights[name].shape, "float32")
        kernel[1, 1, kernel.shape[2] // 2] = 1  # the middle channel alone
        weights[name].assign(kernel)
    weights["down0_1/norm/beta"].assign(np.float32([116.28 / 57.12]))
    weights["head/kernel"].assign(np.full((1, 1, 1, 1), 4, "float32"))
    weights["head/bias"].assign(np.float32([-4 * 125 / 57.12]))
    return model


def write_dicom(folder, volume, orientation=(1, 0, 0, 0, 1, 0), spacing=(0.5, 0.8, 3.0), syntax=None, **tags):
    """A `(slices, rows, columns)` series with shuffled names and useless instance numbers. `spacing` is x, y, z."""
    folder.mkdir(parents=True, exist_ok=True)
    normal, series, study, frame = np.cross(orientation[:3], orientation[3:]), *(generate_uid() for _ in range(3))
    for number, index in enumerate(np.random.default_rng(1).permutation(len(volume))):
        dataset = pydicom.Dataset()
        dataset.set_pixel_data(np.ascontiguousarray(volume[index], np.uint16), "MONOCHROME2", 16)
        dataset.update(
            {
                "SOPClassUID": MRImageStorage,
                "Modality": "MR",
                "PatientName": "Müller^Zoë",
                "SpecificCharacterSet": "ISO_IR 100",
                "PatientID": "1",
                "StudyInstanceUID": study,
                "SeriesInstanceUID": series,
                "FrameOfReferenceUID": frame,
                "InstanceNumber": 1,
                "ImageOrientationPatient": list(map(float, orientation)),
                "ImagePositionPatient": ((-20, 10, 5) + normal * spacing[2] * index).round(5).tolist(),
                "PixelSpacing": [spacing[1], spacing[0]],
            }
            | tags
        )
        if syntax:
            dataset.compress(syntax)
        dataset.save_as(folder / f"IM{series[-5:]}{number}", enforce_file_format=True)
    return folder


def python_command(*arguments, **environment):
    return {
        "args": [sys.executable, *map(str, arguments)],
        "env": os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        "text": True,
    }


def run_python(code, *arguments, **environment):
    finished = subprocess.run(**python_command("-c", code, *arguments, **environment), capture_output=True, timeout=900)
    assert finished.returncode == 0, finished.stderr[-3000:]
    return finished.stdout


def run_kzoo(*arguments, cwd=None, **environment):
    command = python_command("-m", "kzoo", *arguments, **environment)
    return subprocess.run(**command, cwd=cwd, capture_output=True, timeout=900)


def drawn_object(name):
    """What a preset looks for: a bright spot in a head, a brown one on skin, a nucleus in its cell, or an embryo."""
    mottling = 1 + ndimage.gaussian_filter(np.random.default_rng(1).normal(0, 2, (256, 256)), 3)

    def spot(inside):
        return (ndimage.gaussian_filter(np.float64(inside), 3) * mottling)[..., None]

    body, (y, x) = disc((256, 256), [128, 128], 95)[..., None], np.ogrid[:256, :256]
    small, large = (spot(disc((256, 256), [120, 150], radius)) for radius in (28, 60))
    image = {
        "lgg": 60 * (body + small),
        "isic": [215, 170, 160] - large * [100, 105, 105],
        "herlev": [235, 235, 240] - body * [70, 45, 30] - small * [80, 110, 70],
        "drosophila": spot(np.hypot((y - 128) / 40, (x - 128) / 90) < 1) * [150, 170, 175] + 8,
    }[name.rpartition("_")[2]]
    return np.float32((image + np.random.default_rng(0).normal(0, 3, (256, 256, 3))).clip(0, 255))
