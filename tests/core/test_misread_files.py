"""Files that a reader could take for something else: each loads as meant, or says what is wrong."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
import scipy.sparse
from conftest import save_v73

import ris_gym
from ris_eval.pilot_log import read_pilots
from ris_gym import InputError
from ris_gym.core.files.arrays import read_arrays
from ris_gym.core.files.names import Quantity
from ris_gym.core.files.table import Table
from ris_gym.families.recorded.file import read_recording

FILES = Path(__file__).parents[1] / "misread"
SISO = ris_gym.load_scenario("siso")
POWER = ris_gym.load_scenario("siso", measurement="power", power_dbm=10)
POSITIONS = np.random.default_rng(0).random((20, 2))
GAINS = 1e-6 * np.random.default_rng(1).normal(size=(20, 96, 2)).view(complex)[..., 0]
SITE = {"positions": POSITIONS, "cascade": GAINS}


@pytest.fixture(params=["npz", "v5", "v7", "v7.3"])
def save(request, tmp_path):
    """Saves arrays in one of the formats, each time under a new name, and gives the path."""

    def save(**arrays):
        stem = tmp_path / str(len(list(tmp_path.iterdir())))
        path = stem.with_suffix(".npz" if request.param == "npz" else ".mat")
        if request.param == "npz":
            np.savez(path, **arrays)
        elif request.param == "v7.3":
            save_v73(path, arrays)
        else:
            scipy.io.savemat(path, arrays, do_compression=request.param == "v7")
        return path

    return save


@pytest.fixture
def csv(tmp_path):
    def write(*lines):
        (tmp_path / "file.csv").write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / "file.csv"

    return write


def pilots_of(path, scenario=SISO, **options):
    return np.array([fix.pilots for fix in read_pilots(path, scenario, **options).fixes])


def test_one_antenna_and_two_surfaces():
    npz, mat = (
        ris_gym.load_scenario(FILES / f"one_antenna_two_surfaces.{end}") for end in ("npz", "mat")
    )
    assert (mat.antennas, mat.surface_count, mat.elements, mat.digest) == (1, 2, 16, npz.digest)


@pytest.mark.parametrize(
    ("stated", "meant"),
    [
        ((20, 1, 2, 48), (1, 2, 48)),
        ((20, 2, 1, 48), (2, 1, 48)),
        ((20, 2, 48), (2, 1, 48)),
        ((20, 1, 96), (1, 1, 96)),
        ((1, 20, 96), (1, 1, 96)),
        ((1, 20, 1, 1, 96, 1, 1), (1, 1, 96)),
        ((1, 20, 2, 1, 3, 16, 1), (2, 3, 16)),
    ],
    ids=str,
)
def test_a_cascade_has_one_shape_in_every_format(save, stated, meant):
    for cascade in (GAINS.reshape(stated), GAINS.reshape(stated).T):
        recording = read_recording(save(positions=POSITIONS, cascade=cascade), None)
        np.testing.assert_array_equal(recording.cascade, GAINS.reshape(20, *meant), strict=True)


def test_extra_axes_are_dropped_only_where_that_leaves_no_doubt(save):
    arrays = dict(np.load(FILES / "seven_axes.npz"))
    cascade = read_recording(save(**arrays), None).cascade
    np.testing.assert_array_equal(cascade, arrays["cascade"].reshape(20, 1, 1, 16), strict=True)
    with pytest.raises(InputError, match="Reshape"):
        read_recording(save(**SITE | {"cascade": GAINS.reshape(1, 20, 1, 2, 48)}), None)


def test_codebooks_and_pilots_keep_their_axes_of_length_one(save):
    ris = ris_gym.load_codebook("random", size=3).ris
    assert ris_gym.load_codebook(save(ris=ris, bs=np.ones((2, 1)))).ris.shape == (3, 64)
    assert ris_gym.load_codebook(save(ris=ris[:1].T)).ris.shape == (1, 64)
    column = np.array([[1j], [2j], [3j]])
    assert pilots_of(save(pilots=column, ris=ris)).shape == (1, 3)
    assert pilots_of(save(pilots=column, ris=ris[:, None, None])).shape == (3, 1)


def test_a_surveyed_position_is_not_taken_for_the_pilot():
    powers = np.loadtxt(FILES / "power_xy.csv", delimiter=",", skiprows=1)[:, -1]
    for name in ("power_xy.csv", "power_truexy.csv"):
        np.testing.assert_array_equal(pilots_of(FILES / name, POWER).ravel(), powers)


def test_an_index_column_is_not_taken_for_anything(csv):
    real, imaginary = np.loadtxt(FILES / "pandas_index.csv", delimiter=",", skiprows=1)[:, 3:].T
    pilots = pilots_of(FILES / "pandas_index.csv")
    np.testing.assert_array_equal(pilots.ravel(), real + 1j * imaginary)
    one_fix = csv(",index,time,gps_fix,ris,pilot", "0,0,9:00,yes,0,1j", "1,1,9:01,yes,5,2j")
    assert pilots_of(one_fix).tolist() == [[1j, 2j]]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (",fix,ris,value", "column `pilot`.*found: .unnamed., fix, ris, value"),
        ("fix,ris,x,y", "column `pilot`"),
        ("fix,ris,a,|pilot|", "column `pilot`"),
        ("fix,ris,a,rx_power", "If `rx_power` holds it"),
        ("fix,index,a,pilot", "column `ris`"),
        ("fix,ris,power,pilot", "several columns.*power, pilot"),
        ("fix,ris,Pilot,pilot", "several columns.*Pilot, pilot"),
        ("ris,pilot_re,pilot_im,pilot", "several columns"),
        ("ris,pilot_re,pilot_im,pilot_real", "several columns"),
        ("fix,ris,codeword,pilot", "several columns.*ris, codeword"),
        ("FixID,ris,a,pilot", "`FixID` is nearly the known name `fix`"),
        (",ris,a,pilot", "without a name, but none called `fix`"),
        ("t,ris,a,pilot", "`t`, but none called `fix`"),
        ("fix,ris,bs,pilot", "one antenna"),
    ],
)
def test_doubtful_pilot_columns_are_named(csv, header, message):
    with pytest.raises(InputError, match=message):
        pilots_of(csv(header, "0,0,1,-1", "0,1,2,2", "1,2,3,3"))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ("cascde_2", "`cascde_2` is nearly"),
        ("cascade_3", "no gaps"),
        ("cascade_01", "several columns"),
        ("cascade_1_re", "several columns"),
        ("x_m", "several columns"),
        ("z_cm", "nearly the known name `z`"),
        ("h_direct", "nearly the known name `direct`"),
        ("Splits", "nearly the known name `split`"),
        *((other, None) for other in ("direction", "bs_z", "cascade_power", "cascade_old_1", "")),
    ],
)
def test_a_further_column_of_channels(csv, last, message):
    path = csv(f"x,y,cascade_0,cascade_1,{last},note", *(f"{n},0,.1,.2,.3,a" for n in range(9)))
    if message is None:
        assert read_recording(path, None).cascade.reshape(9, -1).tolist() == [[0.1, 0.2]] * 9
    else:
        with pytest.raises(InputError, match=message):
            read_recording(path, None)


def test_a_label_that_is_written_in_two_ways_is_one_fix(csv):
    labels = ["Küche", "7", "Ku\u0308che", "7.0", "1.1", "1.10"]
    log = read_pilots(csv("fix,ris,pilot", *(f"{each},0,1j" for each in labels)), SISO)
    counts = {fix.label: len(fix.pilots) for fix in log.fixes}
    assert counts == {"Küche": 2, "7": 2, "1.1": 1, "1.10": 1}


def test_thousands_between_tabs_are_not_taken_for_decimals(csv):
    assert pilots_of(csv("ris\tpower", "0\t1,205", "1\t9,820"), POWER).tolist() == [[1.205, 9.82]]
    with pytest.raises(InputError, match="thousands"):
        pilots_of(csv("ris\tpower", "0\t1,205", "1\t982"), POWER)


def test_a_documented_name_is_no_near_miss_of_another(csv):
    known = [Quantity("x"), *(Quantity(name, required=False) for name in ("power", "power_dbm"))]
    table = Table(csv("X,Power (dBm)", "1,-60"), known)
    assert not table.has("power") and table.real("power_dbm").tolist() == [-60]


def test_a_variable_that_is_nearly_a_known_one_is_named(save):
    with pytest.raises(InputError, match="`direct_link` is nearly the known name `direct`"):
        ris_gym.load_scenario(FILES / "misnamed_direct.npz")
    for name in ("directLink", "directpath", "H_direct", "dierct", "direkt", "spilt", "split_ids"):
        with pytest.raises(InputError, match=f"`{name}` is nearly"):
            ris_gym.load_scenario(save(**SITE, **{name: GAINS[:, 0]}))
    with pytest.raises(InputError, match="If `position` holds it"):
        ris_gym.load_scenario(save(position=POSITIONS, cascade=GAINS))
    with pytest.raises(InputError, match="several variables"):
        ris_gym.load_scenario(save(**SITE, cascade_re=GAINS.real, cascade_im=GAINS.imag))


def test_variables_that_are_not_needed_are_ignored(save):
    others = {"direction": POSITIONS, "split_ratio": 0.7, "cascade_old": GAINS * np.nan}
    others |= {"Note": 1.0, "note": 2.0}
    assert read_recording(save(**SITE, **others), None).digest == (
        read_recording(save(**SITE), None).digest
    )


def test_objects_and_large_variables_that_are_not_needed_are_ignored(tmp_path, monkeypatch):
    path = FILES / "with_a_string_object.mat"
    np.testing.assert_array_equal(pilots_of(path), scipy.io.loadmat(path)["pilots"])
    monkeypatch.setattr("ris_gym.core.files.arrays.MAX_BYTES", 100_000)
    np.savez_compressed(tmp_path / "a.npz", a=[1], notes={"by": print}, big=np.zeros(20_000))
    assert read_arrays(tmp_path / "a.npz", ["a"])["a"].tolist() == [1]
    with pytest.raises(InputError, match="limit"):
        read_arrays(tmp_path / "a.npz", ["big"])
    save_v73(tmp_path / "a.mat", {"a": 1.0})
    with h5py.File(tmp_path / "a.mat", "r+") as file:
        file["gone"], file["s/field"] = h5py.SoftLink("/nowhere"), [1]
    assert read_arrays(tmp_path / "a.mat", ["a"])["a"].tolist() == [[1]]


def test_a_matlab_object_under_a_known_name_is_not_dropped():
    path = FILES / "with_a_string_object.mat"
    with pytest.raises(InputError, match="kind object"):
        read_arrays(path, ["pilots"], ["note"])


def test_channels_with_no_signal_are_refused(save):
    with pytest.raises(InputError, match="no signal"):
        ris_gym.load_scenario(FILES / "all_zero.npz")
    split = np.arange(20) % 3
    with pytest.raises(InputError, match="no signal"):
        ris_gym.load_scenario(save(**SITE | {"cascade": GAINS * split[:, None]}, split=split))


def test_complex_integers_load():
    with h5py.File(path := FILES / "complex_int16_v73.mat") as file:
        written = [[complex(*pair) for pair in row] for row in file["pilots"][()].T.tolist()]
    assert pilots_of(path).tolist() == written


def test_octave_s_own_format_is_explained():
    with pytest.raises(InputError, match="save it with `-v7`"):
        ris_gym.load_scenario(FILES / "octave_text.mat")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"data": SITE}, "'-struct', 'data'"),
        (SITE | {"cascade": {"re": GAINS.real}}, "'-struct', 'cascade'"),
        (SITE | {"cascade": scipy.sparse.csc_array(GAINS)}, r"full\(cascade\)"),
        (SITE | {"direct": np.array([[1], [2, 3]], object)}, r"cell2mat\(direct\)"),
        (SITE | {"split": np.arange(20) > 10}, "logical"),
        (SITE | {"split": "train"}, "char"),
    ],
)
def test_what_is_not_a_plain_array_is_explained(tmp_path, arrays, message):
    scipy.io.savemat(tmp_path / "site.mat", arrays)
    with pytest.raises(InputError, match=message):
        ris_gym.load_scenario(tmp_path / "site.mat")


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"MATLAB_class": np.bytes_("struct")}, "-struct"),
        ({"MATLAB_sparse": 20}, "full"),
        ({"MATLAB_class": np.bytes_("char")}, "char"),
        ({"MATLAB_class": np.bytes_("table")}, "table"),
        ({"MATLAB_empty": 1}, r"\(0, 0\)"),
    ],
)
def test_what_is_not_a_plain_array_is_explained_in_v73(tmp_path, attributes, message):
    save_v73(tmp_path / "site.mat", SITE)
    with h5py.File(tmp_path / "site.mat", "r+") as file:
        file["cascade"].attrs.update(attributes)
    with pytest.raises(InputError, match=message):
        ris_gym.load_scenario(tmp_path / "site.mat")


def test_single_precision_and_the_oldest_mat_format_load(tmp_path):
    single = GAINS.astype(np.complex64)
    save_v73(tmp_path / "v73.mat", {"cascade": single})
    scipy.io.savemat(tmp_path / "v4.mat", {"cascade": single}, format="4")
    for path in tmp_path.iterdir():
        np.testing.assert_array_equal(read_arrays(path, ["cascade"])["cascade"], single)
