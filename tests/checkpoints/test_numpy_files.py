"""`check` on .npy and .npz files, as NumPy itself writes them."""

import io
import zipfile

import ml_dtypes
import numpy as np
import pytest
import torch
from huggingface_hub import constants
from safetensors.numpy import save_file
from safetensors.torch import save_file as save_torch

import tensorwell as tw
from tensorwell._check import reordering
from tests.support.hub import Hub, serving


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def counting(shape, dtype="f4"):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


def found(*sides, **options):
    return [(d.name, d.kind, d.index) for d in tw.check(*sides, **options).differences]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("endian", "<>")
def test_every_dtype_and_shape_equals_its_safetensors(save, order, endian):
    codes = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8"]
    shapes = [(), (0,), (3, 0, 2), (5,), (3, 4), (2, 1, 3, 4)]
    arrays = {f"é/{code}{shape}": counting(shape, code) for code in codes for shape in shapes}
    save_file(arrays, "x")
    save("x.npz", **{k: v.astype(endian + v.dtype.str[1:], order) for k, v in arrays.items()})
    for sides in ("x.npz", "x"), ("x", "x.npz"):
        report = tw.check(*sides, exact=True)
        assert (report.differences, report.compared) == ([], len(arrays))


@pytest.mark.parametrize("dtype", ["i2", ">c16"])
@pytest.mark.parametrize(
    "shape", [(37, 41), (2, 700), (700, 2), (5, 7, 11), (90, 1, 2, 3), (3, 2, 90), (2,) * 9]
)
def test_fortran_order_of_any_rank_is_read_in_blocks(monkeypatch, shape, dtype):
    monkeypatch.setattr(reordering, "_BLOCK_BYTES", 160)
    array, index = counting(shape, dtype), tuple(size // 3 for size in shape)
    np.save("x.npy", array)
    array[index] = -1
    np.savez_compressed("f.npz", x=np.asfortranarray(array))
    [difference] = tw.check("f.npz", "x.npy", exact=True).differences
    assert (difference.mismatches, difference.index) == (1, index)


def test_a_fortran_matrix_can_be_transposed():
    np.save("f.npy", np.asfortranarray(counting((3, 4))))
    save_file({"w": counting((3, 4)).T.copy()}, "x")
    assert tw.check("f.npy", "x", exact=True, transpose="^w$").ok


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_of_header_opens_also_in_zip64(monkeypatch, version):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    with zipfile.ZipFile("x.npz", "w") as file, file.open("x.npy", "w", force_zip64=True) as member:
        np.lib.format.write_array(member, counting((2, 3)), version)
    save_file({"x": counting((2, 3))}, "x")
    assert tw.check("x.npz", "x", exact=True).ok


def test_bfloat16_is_known_by_its_two_opaque_bytes():
    np.save("x.npy", np.asfortranarray(counting((3, 4), ml_dtypes.bfloat16)))
    save_torch({"x": torch.arange(12).reshape(3, 4).bfloat16()}, "x")
    assert tw.check("x.npy", "x", exact=True).ok


@pytest.mark.filterwarnings("ignore:Stored array in format 3.0")
@pytest.mark.parametrize(
    ("dtype", "same", "other"),
    [
        ("U3", "abc", "abd"),
        ("S5", b"a", b"b"),
        ("M8[s]", "NaT", "2020-01-01"),
        ("m8[ns]", 1, 2),
        (np.dtype([("λ", "i1"), ("b", "f8", 2)], align=True), (1, [np.nan, 2]), (1, [np.nan, 3])),
    ],
)
def test_what_is_no_number_is_compared_for_equality(dtype, same, other):
    array = np.array([[same] * 3] * 2, dtype)
    np.savez("a.npz", x=array)
    array[1, 0] = other
    np.savez("b.npz", x=array.astype(array.dtype.newbyteorder(">"), "F"))
    [difference] = tw.check("b.npz", "a.npz", values=True).differences
    assert (difference.mismatches, difference.index) == (1, (1, 0))
    save_file({"x": counting((2, 3))}, "x")
    [difference] = tw.check("a.npz", "x", any_dtype=True).differences
    with np.load("a.npz") as archive:
        assert (difference.kind, difference.actual) == ("dtype", str(archive["x"].dtype))


def test_a_lone_array_meets_the_only_tensor_or_its_namesake():
    save_file({"only": np.ones(2)}, "one")
    save_file({"h.1": np.zeros(2), "h.2": np.ones(2)}, "many")
    for name in "out", "h.2":
        np.save(f"{name}.npy", np.array([1.0, 5]))
    for sides, name in (("out.npy", "one"), "only"), (("h.2.npy", "many"), "h.2"):
        assert found(*sides, values=True) == [(name, "values", (1,))]
        assert found(*sides[::-1], values=True) == [(name, "values", (1,))]
    assert tw.check("out.npy", "h.2.npy", exact=True).ok
    assert tw.check("out.npy", "many", rename={"out": "h.1"}, values=True).first == "h.1"
    with pytest.raises(ValueError, match=r"there is no 'out' among 'h\.1', 'h\.2'"):
        tw.check("out.npy", "many")


def test_an_empty_archive_lacks_everything():
    np.savez("x.npz")
    assert found("x.npz", tw.Request({"x": tw.ones(1)})) == [("x", "missing", None)]


def test_a_remote_archive_is_read_by_ranges(tmp_path, monkeypatch):
    np.savez("x.npz", a=counting((2**20,)), b=np.asfortranarray(counting((512, 512))))
    with serving(Hub(tmp_path)) as hub:
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        assert tw.check("hf://o/m/x.npz", "x.npz").ok
        assert hub.sent < 2**17
        assert tw.check("x.npz", f"{hub.url}{hub.resolve}/x.npz", exact=True).ok


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array({"a": 1}), "holds Python objects, which are pickled"),
        (np.zeros(2, [("a", "O")]), "holds Python objects, which are pickled"),
        (np.ones(2, ml_dtypes.float8_e4m3fn), "which one-byte type it has; .* as safetensors"),
        (np.ones(2, ml_dtypes.float8_e5m2), "as safetensors"),
    ],
)
def test_an_array_that_cannot_be_read_is_refused_with_the_reason(array, message):
    np.save("x.npy", array)
    np.savez("x.npz", fine=np.ones(1), odd=array)
    for name, where in ("x.npy", ""), ("x.npz", "array 'odd': "):
        with pytest.raises(tw.MalformedFileError, match=f"{name}: {where}.*{message}"):
            tw.check(name, name)


def test_arrays_saved_one_after_another_are_not_taken_for_the_first(tmp_path):
    with (tmp_path / "x.npy").open("wb") as file:
        np.save(file, np.ones(2))
        np.save(file, np.ones(2))
    with pytest.raises(tw.MalformedFileError, match="144 stray bytes"):
        tw.check("x.npy", "x.npy")


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_a_cut_or_damaged_file_gets_a_message(tmp_path, save):
    save(buffer := io.BytesIO(), counting((2, 3)))
    data, path = buffer.getvalue(), tmp_path / ("x.npy" if save is np.save else "x.npz")
    save_file({"arr_0": counting((2, 3))}, "x")
    for at in range(len(data)):
        path.write_bytes(data[:at])
        with pytest.raises(tw.MalformedFileError, match=r"cut off|neither"):
            tw.check(path, "x")
        path.write_bytes(data[:at] + bytes([data[at] ^ 0x81]) + data[at + 1 :])
        try:
            differences = found(path, "x", exact=True)
        except tw.MalformedFileError:
            continue
        # An archive has a checksum, so its damage is never blamed on the values.
        assert save is np.save or "values" not in [kind for _, kind, _ in differences]
