"""Files written by each format's own library, or laid out as its reader documents."""

import json
import shutil
import struct
import sys

import nibabel
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr

import kzoo
from kzoo import ImageSpec, InputError
from kzoo.io import read_scan
from kzoo.io.sources import search
from tests.helpers import disc, picture
from tests.io.czi_samples.write import PIXELS, SAMPLES

NUCLEI = ImageSpec(single_channel="nuclei")


def read_all(path, **options):
    return {
        str(source.name): read_scan(source, **options) for source in search([path], options.get("channels")).sources
    }


def write_czi(path):
    shutil.copy(SAMPLES / "scenes.czi", path)


def write_zarr(group, pixels=PIXELS, version=2):
    group.create_array("s0", data=np.ascontiguousarray(pixels.swapaxes(1, 2)))
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    level = {"path": "s0", "coordinateTransformations": [{"type": "scale", "scale": [5, 1, 1, 0.3, 0.2]}]}
    about = {
        "multiscales": [{"axes": axes, "datasets": [level]}],
        "omero": {"channels": [{"label": "GFP"}, {"label": "DAPI"}]},
    }
    group.attrs.update({"ome": about} if version == 3 else about)


def write_lif(path):
    strides, sizes = PIXELS.strides, PIXELS.shape
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="0" NameOfMeasuredQuantity="" Unit="" IsLUTInverted="0" '
        f'Resolution="12" Min="0" Max="4095" LUTName="{name}" '
        f'BytesInc="{index * strides[2]}" BitInc="0"/>'
        for index, name in enumerate(("GFP", "DAPI"))
    )
    dimensions = "".join(
        f'<DimensionDescription DimID="{number}" NumberOfElements="{sizes[axis]}" Origin="0" Unit="{unit}" '
        f'Length="{step * (sizes[axis] - 1)}" BytesInc="{strides[axis]}" BitInc="0"/>'
        for number, axis, step, unit in ((1, 4, 2e-7, "m"), (2, 3, 3e-7, "m"), (3, 1, 1e-6, "m"), (4, 0, 5, "s"))
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="a"><Data><Experiment/></Data><Children>'
        f'<Element Name="Series001"><Data><Image><ImageDescription><Channels>{channels}</Channels><Dimensions>'
        f"{dimensions}</Dimensions></ImageDescription></Image></Data>"
        f'<Memory Size="{PIXELS.nbytes}" MemoryBlockID="MemBlock_1"/></Element></Children></Element>'
        "</LMSDataContainerHeader>"
    )
    header = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 34, 0x2A, PIXELS.nbytes, 0x2A, 10) + "MemBlock_1".encode("utf-16-le")
    path.write_bytes(header + block + PIXELS.tobytes())


@pytest.mark.parametrize("kind", ["czi", "lif", "2.ome.zarr", "3.zarr"])
def test_times_are_separate_inputs_with_their_calibration_and_channel_names(kind, tmp_path):
    path = tmp_path / f"a.{kind}"
    if "zarr" in kind:
        write_zarr(zarr.create_group(path, zarr_format=int(kind[0])), version=int(kind[0]))
    else:
        {"czi": write_czi, "lif": write_lif}[kind](path)
    scans = read_all(tmp_path)
    assert [name.rpartition("_")[2] for name in scans] == ["t1", "t2"] * (1 + (kind == "czi"))
    for index, scan in enumerate(scans.values()):
        np.testing.assert_array_equal(scan.pixels, np.moveaxis(PIXELS[index % 2], 1, -1) + index // 2)
        assert scan.is_volume and scan.spacing == pytest.approx((2e-4, 3e-4, 1e-3))
    picked = next(iter(read_all(path, spec=NUCLEI, channels={"nuclei": "dapi"}).values()))
    np.testing.assert_array_equal(picked.pixels[..., 0], PIXELS[0, :, 1])
    with pytest.raises(InputError, match=r"2 channels \(GFP, DAPI\)"):
        read_all(path, spec=NUCLEI)
    with pytest.raises(InputError, match="called GFP, DAPI"):
        read_all(path, spec=NUCLEI, channels={"nuclei": "Hoechst"})


def test_a_plates_fields_are_segmented_and_a_changed_chunk_is_noticed(bright_preset, tmp_path):
    plate = zarr.create_group(tmp_path / "in" / "p.zarr", zarr_format=2)
    plate.attrs["plate"] = {"wells": [{"path": "A/1"}, {"path": "B/12"}]}
    for well in ("A/1", "B/12"):
        plate.require_group(well).attrs["well"] = {"images": [{"path": "0"}]}
        write_zarr(plate.require_group(f"{well}/0"), np.broadcast_to(picture(disc()), (1, 1, 2, 64, 64)))

    def run():
        return kzoo.segment_files([tmp_path / "in"], bright_preset, tmp_path / "out", channels={"flair": "DAPI"})

    assert run().segmented == 2 and sorted(path.stem for path in tmp_path.glob("out/*.geojson")) == [
        "p_A1_0",
        "p_B12_0",
    ]
    plate["A/1/0/s0"][..., :5] = 200
    assert (run().segmented, run().segmented) == (1, 0)


def test_an_ome_tiffs_channel_is_picked_by_name(tmp_path):
    tifffile.imwrite(
        tmp_path / "a.ome.tif", PIXELS[0, 0], metadata={"axes": "CYX", "Channel": {"Name": ["488", "DAPI"]}}
    )
    for name, index in (("DAPI", 1), (488, 0)):
        np.testing.assert_array_equal(
            read_scan(tmp_path / "a.ome.tif", NUCLEI, {"nuclei": name}).pixels[0, ..., 0], PIXELS[0, 0, index]
        )


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".mha", ".mhd"])
def test_an_itk_volume_and_its_mask_lie_where_the_nifti_does(suffix, bright, tmp_path):
    image = SimpleITK.GetImageFromArray(np.int16(picture(disc((9, 40, 50), radius=4))))
    image.SetSpacing((0.5, 0.8, 3))
    image.SetOrigin((10, -20, 5))
    image.SetDirection((0, -1, 0, 1, 0, 0, 0, 0, 1))
    for name in (f"a{suffix}", "b.nii"):
        SimpleITK.WriteImage(image, tmp_path / name)
        bright.segment(tmp_path / name).save(tmp_path / f"{name[0]}_out.nii.gz")
    ours, theirs = (nibabel.load(tmp_path / f"{name}_out.nii.gz") for name in "ab")
    np.testing.assert_allclose(ours.affine, theirs.affine, atol=1e-5)
    assert np.array_equal(ours.dataobj, theirs.dataobj) and np.any(ours.dataobj)


def test_an_nrrds_own_unit_counts_and_time_is_not_depth(tmp_path):
    head = "NRRD0004\ntype: uint16\nendian: little\nencoding: raw\n"
    placed = 'space: LPS\nspace directions: (2,0,0) (0,2,0) (0,0,4)\nspace units: "microns" "microns" "microns"\n'
    for name, more, spacing in (("a", placed, pytest.approx((0.002, 0.002, 0.004))), ("b", "", None)):
        text = f"{head}dimension: 3\nsizes: 17 12 3\n{more}\n"
        (tmp_path / f"{name}.nrrd").write_bytes(text.encode() + PIXELS[0, :, 0].tobytes())
        assert read_scan(tmp_path / f"{name}.nrrd").spacing == spacing
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(PIXELS[:, :, 0], isVector=False), tmp_path / "c.mha")
    np.testing.assert_array_equal(read_all(tmp_path / "c.mha")["c_t2"].pixels[..., 0], PIXELS[1, :, 0])


def test_files_cannot_reach_other_folders_or_run_code(tmp_path):
    (tmp_path / "secret").write_bytes(bytes(16))
    (header := tmp_path / "in" / "a.mhd").parent.mkdir()
    header.write_text("NDims = 2\nDimSize = 4 4\nElementType = MET_UCHAR\nElementDataFile = ../secret\n")
    with pytest.raises(InputError, match="must be in one file beside it"):
        read_scan(header)
    write_zarr(zarr.create_group(tmp_path / "b.zarr", zarr_format=2), PIXELS[:1])
    about = tmp_path / "b.zarr" / "s0" / ".zarray"
    about.write_text(json.dumps(json.loads(about.read_text()) | {"compressor": {"id": "pickle"}}))
    with pytest.raises(InputError, match="pickle"):
        read_scan(tmp_path / "b.zarr")


@pytest.mark.parametrize("suffix", [".czi", ".nd2", ".lif", ".svs", ".nrrd", ".mha"])
def test_a_damaged_file_is_named(suffix, tmp_path):
    (tmp_path / f"a{suffix}").write_bytes(b"not an image" * 50)
    with pytest.raises(InputError, match=rf"a\{suffix}: cannot be read"):
        read_scan(tmp_path / f"a{suffix}")


def test_a_missing_reader_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "nd2", None)
    monkeypatch.delitem(sys.modules, "kzoo.io.instruments.nikon", raising=False)
    (tmp_path / "a.nd2").touch()
    with pytest.raises(InputError, match=r'pip install "kzoo\[nd2\]"'):
        read_scan(tmp_path / "a.nd2")


def test_a_real_svs_has_its_calibration(shared_data):
    scan = read_scan(shared_data / "files" / "CMU-1-Small-Region.svs")
    assert scan.pixels.shape == (1, 2967, 2220, 3) and scan.spacing == pytest.approx((0.000499, 0.000499))
