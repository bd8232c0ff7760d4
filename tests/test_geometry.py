import cmath

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import LinearNDInterpolator
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation
from skimage.transform import SimilarityTransform
from torch.testing import assert_close

from sys_core.faces import STANDARD_POINTS, Face, crops, regions, topology
from sys_core.faces.pose import Pose, mean_face, mirror_order
from sys_core.faces.smoothing import Smoother
from sys_plugins.generators.warp.raster import rasterize

angles, seeds = st.floats(-60, 60), st.integers(0, 10**6)


def head(yaw=0, pitch=0, roll=0, width=200):
    turn = Rotation.from_euler("ZYX", [roll, -yaw, pitch], degrees=True)
    return torch.tensor(width * turn.apply(mean_face().double().numpy()) + [300, 250, 0]).float()


@given(angles, angles, angles, st.floats(20, 2000))
def test_pose_is_recovered(yaw, pitch, roll, width):
    pose = Pose.of(head(yaw, pitch, roll, width))
    assert pose.degrees().tolist() == pytest.approx([yaw, pitch, roll], abs=0.1)
    assert float(pose.scale) == pytest.approx(width, rel=1e-3)


def test_angles_have_the_documented_signs():
    nose = [head(*turn)[topology.NOSE_TIP] for turn in ((0, 0), (20, 0), (0, 20))]
    assert nose[1][0] > nose[0][0] and nose[2][1] > nose[0][1]
    assert head(roll=20)[topology.CHIN, 0] < 300


def test_mirror_twins_pair_up():
    order = mirror_order()
    assert order[order].tolist() == list(range(478))
    assert order[topology.EYES[0].upper].tolist() == topology.EYES[1].upper[::-1]


@given(angles, angles)
def test_the_standard_crop_is_the_least_squares_similarity(yaw, roll):
    landmarks = head(yaw, 0, roll)
    five = torch.view_as_real(regions.five_points(landmarks)).double().numpy()
    wanted = SimilarityTransform.from_estimate(five, np.array(STANDARD_POINTS))
    ours = (regions.into(landmarks, regions.standard(landmarks))[:, :2] + 1) * 128 - 0.5
    assert np.abs(ours.numpy() - wanted(landmarks[:, :2].numpy())).max() < 0.05


@given(st.floats(10, 60), st.floats(-3, 3), st.integers(16, 64))
def test_a_crop_shows_the_places_of_its_region_and_pastes_back(half, angle, size):
    rows, columns = torch.meshgrid(torch.arange(220.0), torch.arange(240.0), indexing="ij")
    places = torch.stack([columns, rows, rows + columns])
    region = torch.tensor([120 + 110j, cmath.rect(half, angle)])
    cut = crops.crop(places, region, size)
    wanted = region[0] + region[1] * regions.lattice(size)
    assert (torch.complex(cut[0], cut[1]) - wanted).abs()[2:-2, 2:-2].max() < 0.25
    canvas = torch.zeros_like(places)
    crops.paste(canvas, cut, region)
    assert_close(canvas[:, 108:112, 118:122], places[:, 108:112, 118:122], atol=1, rtol=0)
    assert not canvas[:, :15].any()


def test_a_shrunken_crop_does_not_alias():
    stripes = (torch.arange(600) % 2 * 255).byte().expand(3, 600, 600)
    assert crops.crop(stripes, regions.square(300, 300, 430), 48).std() < 0.02


@given(seeds)
def test_triangles_are_filled_as_scipy_interpolates_them(seed):
    rng = np.random.default_rng(seed)
    points, values = rng.uniform(-10, 50, (25, 2)), rng.normal(size=(25, 2)) @ [1, 1j]
    mesh = Delaunay(points)
    ours = rasterize((points @ [1, 1j])[mesh.simplices], values[mesh.simplices], 30, 40)
    wanted = LinearNDInterpolator(mesh, values, 0)(*np.meshgrid(np.arange(40), np.arange(30)))
    assert np.abs(ours - wanted).max() < 1e-4


def test_a_later_triangle_covers_an_earlier_one():
    corners = np.array([[0, 9, 9j]] * 2) - 0.5 - 0.5j
    assert rasterize(corners, np.array([[1] * 3, [2] * 3]), 4, 4)[1, 1] == 2


def test_smoothing_stills_noise_and_passes_a_blink_and_a_turn():
    rng, smooth, eye = torch.Generator().manual_seed(0), Smoother(), topology.EYES[0]
    noisy = head() + 0.4 * torch.randn(60, 1, 3, generator=rng)
    steady = torch.stack([smooth(Face(landmarks), 0.04) for landmarks in noisy])
    assert steady[20:].std(0).max() < 0.4 * noisy.std(0).max()
    shut = head()
    shut[eye.upper, 1] = shut[eye.lower, 1]
    open_gap, gap = (
        x[eye.lower[4], 1] - x[eye.upper[4], 1] for x in (head(), smooth(Face(shut), 0.04))
    )
    assert gap < 0.05 * open_gap
    assert Pose.of(smooth(Face(head(10)), 0.04)).degrees()[0] == pytest.approx(10, abs=0.3)
