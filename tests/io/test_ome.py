"""OME-TIFFs whose planes or metadata are spread over several files."""

import numpy as np
import pytest
import tifffile

from kzoo import InputError
from kzoo.io import read_scan
from kzoo.io.sources import find_sources

STACK = np.random.default_rng(0).integers(256, size=(3, 8, 10), dtype=np.uint8)
NAMES = ["c.ome.tif", "a.ome.tif", "b.ome.tif"]  # the metadata orders the planes, and the names do not


def ome(content, uuid):
    return f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{uuid}">{content}</OME>'


def image(names, axis="Z"):
    sizes = " ".join(f'Size{other}="{len(names) if other == axis else 1}"' for other in "ZCT")
    planes = "".join(
        f'<TiffData First{axis}="{index}" IFD="0" PlaneCount="1"><UUID FileName="{name}">urn:uuid:{name}</UUID>'
        "</TiffData>"
        for index, name in enumerate(names)
    )
    return (
        f'<Image ID="Image:{names[0]}"><Pixels DimensionOrder="XYZCT" Type="uint8" SizeX="10" SizeY="8" {sizes} '
        f'PhysicalSizeX="2" PhysicalSizeY="3" PhysicalSizeZ="4">{planes}</Pixels></Image>'
    )


def write_set(folder, images, companion=None):
    """Each file holds one plane, and all the metadata unless that is in `companion`."""
    for name, plane in zip(NAMES, STACK, strict=True):
        content = images if companion in (None, name) else f'<BinaryOnly MetadataFile="{companion}" UUID="urn:uuid:0"/>'
        tifffile.imwrite(folder / name, plane, description=ome(content, name), metadata=None, ome=False)
    if companion and companion not in NAMES:
        (folder / companion).write_text(ome(images, 0))


@pytest.mark.parametrize("companion", [None, "set.companion.ome", NAMES[0]])
def test_a_set_is_one_volume_from_any_of_its_files(companion, tmp_path):
    write_set(tmp_path, image(NAMES), companion)
    assert len(find_sources([tmp_path])) == 1
    for start in (tmp_path, *(tmp_path / name for name in NAMES)):
        scan = read_scan(start)
        np.testing.assert_array_equal(scan.pixels[..., 0], STACK)
        assert scan.spacing == pytest.approx((0.002, 0.003, 0.004))
        assert [file.name for file in scan.slice_files] == NAMES


def test_a_file_for_each_channel_is_one_picture(tmp_path):
    write_set(tmp_path, image(NAMES, "C"))
    np.testing.assert_array_equal(read_scan(tmp_path).pixels[0], np.dstack(list(STACK)))


def test_wells_that_only_share_metadata_are_separate_inputs(tmp_path):
    write_set(tmp_path, "".join(image([name]) for name in NAMES))
    assert len(find_sources([tmp_path])) == 3
    for name, plane in zip(NAMES, STACK, strict=True):
        np.testing.assert_array_equal(read_scan(tmp_path / name).pixels[..., 0], [plane])


def test_a_missing_or_cut_member_is_named(tmp_path):
    write_set(tmp_path, image(NAMES))
    member = tmp_path / "b.ome.tif"
    for damage in (lambda: member.write_bytes(member.read_bytes()[:-20]), member.unlink):
        damage()
        with pytest.raises(InputError, match=r"b\.ome\.tif"):
            read_scan(tmp_path / "a.ome.tif")


def test_files_in_other_folders_are_not_opened(tmp_path):
    write_set(tmp_path, image([*NAMES[:2], "../b.ome.tif"]))
    with pytest.raises(InputError, match="another folder"):
        read_scan(tmp_path / "a.ome.tif")


def test_a_renamed_file_finds_its_own_planes(tmp_path):
    write_set(tmp_path, image(NAMES[:1]))
    scan = read_scan((tmp_path / NAMES[0]).rename(tmp_path / "renamed.ome.tif"))
    np.testing.assert_array_equal(scan.pixels[..., 0], STACK[:1])


def test_without_its_companion_a_file_is_plain_pages(tmp_path):
    write_set(tmp_path, image(NAMES), "set.companion.ome")
    (tmp_path / "set.companion.ome").unlink()
    scan = read_scan(tmp_path / NAMES[1])
    np.testing.assert_array_equal(scan.pixels[..., 0], STACK[1:2])
    assert scan.spacing is None
