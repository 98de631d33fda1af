"""Built-in codebooks and codebook files."""

import tracemalloc
import weakref

import numpy as np
import plain
import pytest
import scipy.io
from conftest import FAR_FIELD
from hypothesis import given
from hypothesis import strategies as st

from ris_gym import Codebook, InputError, load_codebook, load_scenario
from ris_gym.codebooks.builtin import CODEBOOKS
from ris_gym.codebooks.hierarchy import tree_regions


def gains(name, codewords, points, surface=0):
    """The line-of-sight array gain (codewords, points), from the plain model."""
    to_user, hops = plain.links(name, points)
    return abs((codewords * hops[surface][1][0]) @ to_user[1 + surface][1].T)


@given(st.sampled_from(FAR_FIELD), st.sampled_from(list(CODEBOOKS)), st.integers(3, 40))
def test_every_kind_has_the_size_asked_for(name, kind, size):
    codebook = load_codebook(kind, name, size)
    assert codebook.ris.shape == (size, 64)
    assert len(np.unique(codebook.ris.round(6), axis=0)) == size
    assert (codebook.bs is None) == name.startswith("siso")
    np.testing.assert_allclose(abs(codebook.ris), 1)


def test_each_surface_has_a_beam_at_each_cell_centre():
    codebook = load_codebook("beams", "miso-2ris")
    assert (codebook.ris.shape, codebook.bs.shape) == ((128, 64), (16, 8))
    centres = np.array(
        [(-35 + 3.75 * (i + 0.5), 5 + 8.75 * (j + 0.5)) for i, j in np.ndindex(8, 8)]
    )
    for surface, block in enumerate(np.split(codebook.ris, 2)):
        np.testing.assert_allclose(np.diag(gains("miso-2ris", block, centres, surface)), 64)


@pytest.mark.parametrize(("name", "shape"), [("siso", (8, 8)), ("siso-halfwave", (4, 16))])
def test_dft_is_the_two_dimensional_transform(name, shape):
    expected = np.kron(*(np.fft.fft(np.eye(size)) for size in shape))
    np.testing.assert_allclose(load_codebook("dft", name).ris, expected, atol=1e-12)


def test_hierarchical_beams_favour_their_own_region():
    points = plain.lattice(1.0)
    low, high = tree_regions(load_scenario("siso-halfwave").area, 14)
    inside = ((points >= low[:, None]) & (points < high[:, None])).all(-1)
    np.testing.assert_array_equal(inside[2], inside[6] | inside[7])
    strength = gains("siso-halfwave", load_codebook("hierarchical", "siso-halfwave").ris, points)
    for node, region in enumerate(inside):
        assert np.mean(strength[node, region] > strength[node ^ 1, region]) > 0.75


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".NPZ"])
@pytest.mark.parametrize(("name", "size"), [("siso", 1), ("miso-2ris", 5)])
def test_files_round_trip_and_are_not_overwritten(tmp_path, suffix, name, size):
    codebook, path = load_codebook("random", name, size), tmp_path / f"book{suffix}"
    codebook.save(path)
    with pytest.raises(InputError, match="already exists"):
        load_codebook("dft", name).save(path)
    loaded = load_codebook(str(path), name)
    np.testing.assert_array_equal(loaded.ris, codebook.ris)
    np.testing.assert_array_equal(loaded.bs, codebook.bs)
    assert list(tmp_path.iterdir()) == [path]


def test_files_as_people_save_them(tmp_path):
    ris = load_codebook("random", "siso", 4).ris
    scipy.io.savemat(tmp_path / "rounded.mat", {"RIS": ris.round(3), "note": "mine"})
    np.testing.assert_allclose(load_codebook(tmp_path / "rounded.mat").ris, ris, atol=1e-3)
    np.savez_compressed(tmp_path / "signs.npz", Ris=np.sign(ris.real).astype(np.int8))
    np.testing.assert_array_equal(load_codebook(tmp_path / "signs.npz").ris, np.sign(ris.real))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"theta": np.ones((2, 64))}, "found: theta"),
        ({"ris": np.full((2, 64), 0.5)}, r"ris\[0, 0\] has modulus 0.5"),
        ({"ris": np.full((2, 64), np.nan)}, r"ris\[0, 0\] is nan"),
        ({"ris": np.ones((64, 5))}, "transpose"),
        ({"ris": np.ones((0, 64))}, "one codeword a row"),
        ({"ris": np.ones((2, 64))}, "8 antennas"),
        ({"ris": np.ones((2, 64)), "RIS": np.ones((3, 64))}, "several variables"),
        ({"ris": np.ones((2, 64)), "format_version": 2}, "format_version"),
        ({"ris": np.array([{"code": print}])}, "allow_pickle"),
    ],
)
def test_bad_files_are_explained(tmp_path, arrays, message):
    np.savez(tmp_path / "book.npz", **arrays)
    with pytest.raises(InputError, match=rf"book\.npz.*{message}"):
        load_codebook(tmp_path / "book.npz", "miso-1ris")


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_truncated_files_are_explained(tmp_path, suffix):
    load_codebook().save(path := tmp_path / f"book{suffix}")
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="cannot be read"):
        load_codebook(path)


def test_limits_and_ownership():
    with pytest.raises(InputError, match="at most"):
        load_codebook("random", size=10**9)
    mine = np.ones((2, 64), complex)
    codebook = Codebook(mine)
    mine[0, 0] = -1
    assert codebook.ris[0, 0] == 1
    with pytest.raises(ValueError, match="read-only"):
        codebook.ris[0, 0] = -1
    view = mine[:]
    view.flags.writeable = False
    assert not np.shares_memory(Codebook(view).ris, mine)


@pytest.mark.parametrize("kind", ["beams", "hierarchical", "dft"])
def test_a_large_codebook_is_built_saved_and_read_without_a_second_table(tmp_path, kind):
    size, path = 2**16 + 1, tmp_path / "book.npz"
    tracemalloc.start()
    try:
        codebook = load_codebook(kind, "miso-2ris", size)
        assert load_codebook(kind, "miso-2ris", size) is codebook
        codebook.save(path)
        last, codebook = codebook.ris[-1].copy(), weakref.ref(codebook)
        assert codebook() is None
        table = load_codebook(path, "miso-2ris").ris
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 1.7 * table.nbytes
    np.testing.assert_array_equal(table[-1], last)
