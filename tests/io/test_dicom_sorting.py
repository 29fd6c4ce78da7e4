"""Which of a folder's files make each input, and why the others do not."""

import shutil

import numpy as np
import pydicom
import pytest
from pydicom import FileMetaDataset, uid
from pydicom.fileset import FileSet

from kzoo import InputError
from kzoo.io import find_sources, read_scan
from kzoo.io.dicom.sets import find_dicom_sets, is_dicom
from tests.io.dicom_support import AXIAL, CORONAL, SAGITTAL, image, item, placed, write, write_series

VOLUME = np.arange(3 * 6 * 8, dtype=np.int16).reshape(3, 6, 8)


@pytest.mark.parametrize("kept", ["magic", "meta", "implicit", "explicit"])
def test_a_series_without_preambles(kept, tmp_path):
    for path in write_series(tmp_path, VOLUME).iterdir():
        if kept in ("magic", "meta"):
            path.write_bytes(path.read_bytes()[128 if kept == "magic" else 132 :])
        else:
            dataset = pydicom.dcmread(path)
            dataset.preamble, dataset.file_meta = None, FileMetaDataset()
            dataset.save_as(path, implicit_vr=kept == "implicit", little_endian=True)
    np.testing.assert_array_equal(read_scan(tmp_path).pixels[..., 0], VOLUME)


def test_other_files_are_not_taken_for_dicom(tmp_path, rng):
    for content in (b"", bytes(600), b"name,area\n" * 60, b"\x08\x00" + rng.bytes(600), b"\x08\x00" * 300):
        (tmp_path / "file").write_bytes(content)
        assert not is_dicom(tmp_path / "file")


def test_what_accompanies_a_series_is_passed_over_with_its_reason(tmp_path):
    write_series(tmp_path, VOLUME)
    FileSet().write(tmp_path)
    shutil.copy(tmp_path / "IM1", tmp_path / "IM1 (copy)")
    write(tmp_path / "scout", placed(VOLUME[0], 0, CORONAL, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]))
    write(tmp_path / "reference", placed(VOLUME[0], 0, SAGITTAL))
    write(tmp_path / "dose", placed(VOLUME, SOPClassUID=uid.RTDoseStorage, SeriesInstanceUID="1.7"))
    write(tmp_path / "screen", image(VOLUME[0], SOPClassUID=uid.SecondaryCaptureImageStorage))
    for name, kind in (("outlines", uid.RTStructureSetStorage), ("report", uid.BasicTextSRStorage)):
        dataset = item(SOPClassUID=kind, SOPInstanceUID="1.8")
        dataset.save_as(tmp_path / name, implicit_vr=True, enforce_file_format=True)
    reasons = {path.name: why for path, why in find_dicom_sets(sorted(tmp_path.iterdir())).passed_over.items()}
    expected = {
        "DICOMDIR": "DICOMDIR",
        "IM1 (copy)": "original is IM1",
        "scout": "localiser: its image type",
        "reference": "localiser: it differs",
        "dose": "dose grid",
        "screen": "screen capture",
        "outlines": "structure set",
        "report": "Basic Text SR",
    }
    assert reasons.keys() == expected.keys() and all(words in reasons[name] for name, words in expected.items())
    np.testing.assert_array_equal(read_scan(tmp_path).pixels[..., 0], VOLUME)
    with pytest.raises(InputError, match="dose: DICOM but not a scan: a dose grid"):
        read_scan(tmp_path / "dose")


def test_a_three_plane_localiser_need_not_say_so(tmp_path):
    write_series(tmp_path, VOLUME)
    for axis, orientation in enumerate([SAGITTAL, CORONAL, AXIAL]):
        for step in (0, 10):
            tags = {"SeriesInstanceUID": "1.9", "ImagePositionPatient": (np.eye(3)[axis] * step).tolist()}
            write(tmp_path / f"scout{axis}{step}", placed(VOLUME[0], 0, orientation, **tags))
    np.testing.assert_array_equal(read_scan(tmp_path).pixels[..., 0], VOLUME)


def test_a_localiser_alone_is_read(tmp_path):
    path = write(tmp_path / "scout", placed(VOLUME[0], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]))
    np.testing.assert_array_equal(read_scan(path).pixels[0, ..., 0], VOLUME[0])


@pytest.mark.parametrize(
    ("keyword", "values", "labels"),
    [
        ("EchoNumbers", [1, 2], ["echo-1", "echo-2"]),
        ("EchoTime", [4.5, 90], ["te-4.5", "te-90"]),
        ("DiffusionBValue", [0, 1000], ["b-0", "b-1000"]),
        ("TemporalPositionIdentifier", [1, 2], ["time-1", "time-2"]),
        ("AcquisitionNumber", [3, 4], ["acquisition-3", "acquisition-4"]),
        ("ImageType", [["ORIGINAL", "PRIMARY", part] for part in "MP"], ["m", "p"]),
        ("TriggerTime", [0, 400], ["volume-1", "volume-2"]),
        ("InstanceNumber", [1, 2], ["volume-1", "volume-2"]),
    ],
)
def test_repeated_positions_become_labelled_inputs(keyword, values, labels, tmp_path):
    write_series(tmp_path, VOLUME, "B", **{keyword: values[0]})
    write_series(tmp_path, VOLUME + 500, "A", **{keyword: values[1]})
    sources = {source.name.name.rpartition("_")[2]: source for source in find_sources([tmp_path])}
    assert sorted(sources) == labels
    np.testing.assert_array_equal(
        [read_scan(sources[label]).pixels[..., 0] for label in labels], [VOLUME, VOLUME + 500]
    )


def test_an_acquisition_number_for_each_slice_does_not_split_a_series(tmp_path):
    for z, pixels in enumerate(VOLUME):
        write(tmp_path / f"{z}.dcm", placed(pixels, z, AcquisitionNumber=z))
    np.testing.assert_array_equal(read_scan(tmp_path).pixels[..., 0], VOLUME)


def test_repeats_that_nothing_tells_apart_are_refused(tmp_path):
    write_series(write_series(tmp_path, VOLUME), VOLUME + 1, "other")
    with pytest.raises(InputError, match=r"missing or repeated.*dcm2niix"):
        read_scan(tmp_path)


def test_a_damaged_element_fails_only_its_own_file(tmp_path):
    damaged = write(write_series(tmp_path, VOLUME) / "other", placed(VOLUME[0], SeriesInstanceUID="1.9"))
    damaged.write_bytes(damaged.read_bytes().replace(b"\x20\x00\x32\x00DS", b"\x20\x00\x32\x00ZZ"))
    series, other = sorted(find_sources([tmp_path]), key=lambda source: source.files)
    np.testing.assert_array_equal(read_scan(series).pixels[..., 0], VOLUME)
    with pytest.raises(InputError, match="other: cannot be read"):
        read_scan(other)
