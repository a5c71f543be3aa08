"""Each fast path in several dimensions runs for the input that it is meant for, and is exact."""

import numpy as np
import pytest
import xarray as xr
from scipy.spatial import KDTree

from xsmooth._numba.spatial import fallback, sample_tree, target_block
from xsmooth._numba.spatial.boxes import Boxes

from brute_force import brute_force
from reference import assert_within_bound

YX = ["y", "x"]


@pytest.fixture
def spy(monkeypatch):
    """Record the arguments of each call that a block of targets makes to a function."""

    def watch(name, module=target_block):
        calls, function = [], getattr(module, name)

        def record(*args):
            calls.append(args)
            return function(*args)

        monkeypatch.setattr(module, name, record)
        return calls

    return watch


@pytest.fixture
def queried(monkeypatch):
    """How many points the samples' tree was asked for the neighbours of."""
    counts = {"neighbors": 0}

    class CountingTree(KDTree):
        def query(self, points, *args, **options):
            counts["neighbors"] += len(points)
            return super().query(points, *args, **options)

    monkeypatch.setattr(sample_tree, "KDTree", CountingTree)
    return counts


def grid(rng, shape=(10, 18), missing=0.1):
    dims = ["t", *YX][-len(shape) :]
    coords = {dim: np.arange(float(size)) for dim, size in zip(dims, shape, strict=True)}
    values = np.where(rng.random(shape) < missing, np.nan, 3 + rng.normal(size=shape))
    return xr.DataArray(values, coords, dims)


def stations(rng, count, series=1):
    coords = {name: ("point", rng.uniform(0, 10, count)) for name in YX}
    return xr.DataArray(3 + rng.normal(size=(series, count)), coords, ["series", "point"])


def check_grid(data, bandwidth, **options):
    result = data.smooth.local_poly(list(data.dims), bandwidth, **options)
    mesh = np.meshgrid(*(data[dim].values for dim in data.dims), indexing="ij")
    exact = brute_force(mesh, data.values, bandwidth, **options)
    assert_within_bound(result.values.ravel(), exact)
    return result


def check_stations(data, only=np.s_[::9], **options):
    result = data.smooth.local_poly("point", use_coordinate=YX, **options)
    for values, smoothed in zip(data.values, result.values, strict=True):
        exact = brute_force([data.y.values, data.x.values], values, only=only, **options)
        assert_within_bound(smoothed[only], exact)


def test_one_even_axis_gives_lattice_rows(rng, spy):
    sums = spy("sum_windows")
    data = grid(rng)
    check_grid(data.assign_coords(y=data.y + rng.uniform(-0.3, 0.3, data.y.size)), 3.0)
    assert {(stencil.folded, stencil.along) for stencil, *_ in sums} == {(True, 1)}


def test_a_gaussian_is_summed_by_taps_along_rows(rng, spy):
    sums = spy("sum_windows")
    check_grid(grid(rng), 1.1, kernel="gaussian")
    assert {stencil.factorised for stencil, *_ in sums} == {True}


def test_an_even_grid_has_a_symmetric_stencil(rng, spy):
    symmetric, general = spy("sum_symmetric"), spy("sum_windows")
    check_grid(grid(rng), 3.5, degree=2)
    assert symmetric
    assert not general


def test_a_gaussian_mean_in_three_dimensions_is_a_separable_filter(rng, spy):
    stencils = spy("lay_stencil")
    check_grid(grid(rng, (4, 5, 9)), 0.9, kernel="gaussian", degree=0)
    assert {len(lattice.space.coordinates) for lattice, *_ in stencils} == {2}


def test_scattered_series_with_gaps_of_their_own_share_a_vector(rng, spy):
    solves = spy("set_leverage_limits")
    data = stations(rng, 60, series=5)
    check_stations(data.where(rng.random(data.shape) > 0.2), bandwidth=3.0)
    assert {mask.columns for _, mask, *_ in solves} == {5}


def test_scattered_series_with_the_same_gaps_share_a_solve(rng, spy):
    solves, writes = spy("set_leverage_limits"), spy("write_estimates")
    check_stations(stations(rng, 60, series=11), bandwidth=3.0)
    assert {mask.columns for _, mask, *_ in solves} == {1}
    assert len(writes) == 2 * len(solves)  # Eleven series fill two vectors.


@pytest.mark.parametrize("norm", [2, np.inf])
def test_boxes_give_each_tile_its_windows_and_little_else(rng, norm):
    points = rng.random((2003, 2))
    tree = KDTree(points)
    targets, reach = points[tree.indices[:80]], np.full(80, 0.1)
    found, starts = Boxes.of(points, tree.indices).candidates(targets, reach, norm == 2, guess=0)
    windows = tree.query_ball_point(targets, reach, norm).reshape(-1, 8)
    for tile, own in zip(windows, np.split(found, starts[1:-1]), strict=True):
        needed = set().union(*tile)
        assert needed <= set(own)
        assert len(own) < 3 * len(needed)


def test_nearby_targets_share_a_neighbor_query(rng, queried):
    check_stations(stations(rng, 400), neighbors=30)
    assert 0 < queried["neighbors"] < 400 / 2


@pytest.mark.parametrize(("hole", "enclosed"), [((5, 9), True), ((0, 0), False)])
def test_the_hull_is_tested_only_where_the_quick_test_fails(rng, monkeypatch, hole, enclosed):
    hull_used, set_limits = [], target_block.set_leverage_limits

    def record(*args):
        (window,) = (one for one in args if isinstance(one, target_block.WindowSamples))
        window.hull[:] = np.nan
        set_limits(*args)
        hull_used.append(not np.isnan(window.hull).all())

    monkeypatch.setattr(target_block, "set_leverage_limits", record)
    data = grid(rng, missing=0)
    data[hole] = np.nan
    assert check_grid(data, 3.0, fill_gaps=True)[hole].notnull() == enclosed
    assert any(hull_used) != enclosed


def test_only_degenerate_windows_take_the_qr_fallback(rng, spy):
    refits = spy("fit_rows", fallback)
    data = grid(rng, missing=0)
    data[5:9] = np.nan  # The windows of the last row hold only that row, which fixes no plane.
    check_grid(data, 2.5)
    assert sum(len(lists.targets) for lists, *_ in refits) == data.x.size
