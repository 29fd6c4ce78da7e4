"""Writes DICOM files as scanners do."""

import struct

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

AXIAL, SAGITTAL, CORONAL = (1, 0, 0, 0, 1, 0), (0, 1, 0, 0, 0, -1), (1, 0, 0, 0, 0, -1)


def item(**tags):
    dataset = Dataset()
    dataset.update({keyword: value for keyword, value in tags.items() if value is not None})
    return dataset


def image(pixels, colours="MONOCHROME2", **tags):
    """An image that is placed nowhere. A first axis beyond the picture's own is frames."""
    identity = {"StudyInstanceUID": "1.2.3", "SeriesInstanceUID": "1.2.3.4", "FrameOfReferenceUID": "1.2.5"}
    dataset = item(**{"SOPClassUID": uid.CTImageStorage} | identity | tags)
    dataset.set_pixel_data(np.ascontiguousarray(pixels), colours, 8 * pixels.itemsize)
    return dataset


def placed(pixels, z=0, orientation=AXIAL, **tags):
    """A slice at a height in the patient, with pixels 0.5 mm wide and 0.8 mm tall."""
    place = {"ImagePositionPatient": [-20, 10, z], "ImageOrientationPatient": list(orientation)}
    return image(pixels, **place | {"PixelSpacing": [0.8, 0.5]} | tags)


def enhanced(frames, heights, orientation=AXIAL, **own_groups):
    """An enhanced file. `own_groups` gives further functional groups, with an item for each frame."""
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.8, 0.5], SliceThickness=2)],
        PlaneOrientationSequence=[item(ImageOrientationPatient=list(orientation))],
    )
    own = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[-20, 10, z])],
            **{keyword: [items[index]] for keyword, items in own_groups.items()},
        )
        for index, z in enumerate(heights)
    ]
    return image(
        frames,
        SOPClassUID=uid.EnhancedMRImageStorage,
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=own,
    )


def compressed(dataset, syntax, *streams):
    dataset.PixelData, dataset.file_meta.TransferSyntaxUID = encapsulate(list(map(bytes, streams))), syntax
    dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    return dataset


def with_csa(dataset, **values):
    """Adds Siemens' private header. Each value is a VR and its items."""
    csa = b"SV10\4\3\2\1" + struct.pack("<2I", len(values), 77)
    for name, (vr, *items) in values.items():
        csa += struct.pack("<64si4s3i", name.encode(), len(items), vr.encode(), 0, len(items), 77)
        for value in items:
            csa += struct.pack("<4i8s", 8, 8, 77, 8, str(value).encode())
    dataset.private_block(0x0029, "SIEMENS CSA HEADER", create=True).add_new(0x10, "OB", csa)
    return dataset


def write(path, dataset):
    path.parent.mkdir(parents=True, exist_ok=True)
    pydicom.dcmwrite(path, dataset, enforce_file_format=True)
    return path


def write_series(folder, volume, prefix="IM", **tags):
    """Axial slices 3 mm apart."""
    for index, pixels in enumerate(volume):
        write(folder / f"{prefix}{index}", placed(pixels, 3 * index, **tags))
    return folder
