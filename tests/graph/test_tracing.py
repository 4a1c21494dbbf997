import networkx as nx
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage import morphology

from crackgis.graph.thinning import thin
from crackgis.graph.tracing import trace
from tests.scenes import drawn, ray, ring


def blobs(seed):
    return ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(60, 70)), 1.5) > 0.05


def picture(text):
    return np.array([[cell == "#" for cell in row] for row in text.split()])


@given(st.integers(0, 10_000))
def test_thinning_equals_scikit_images(seed):
    band = blobs(seed)
    assert (thin(band) == morphology.thin(band)).all()


@given(st.integers(0, 10_000))
def test_paths_cover_every_joined_pixel_and_step_between_neighbours(seed):
    image = thin(blobs(seed))
    rows, columns = np.nonzero(image)
    paths = trace(rows, columns)

    has_neighbour = ndimage.convolve(image.astype(int), np.ones((3, 3)), mode="constant")[image] > 1
    assert set(paths.values) == set(np.flatnonzero(has_neighbour))
    steps = np.abs(np.diff((columns + 1j * rows)[paths.values]))
    assert np.delete(steps, paths.offsets[1:-1] - 1).max() < 1.5


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("#.#", []),
        ("####", [4]),
        (".#. #.# .#.", [5]),
        ("##### ..#.. ..#..", [3, 3, 3]),
        ("..#.. ##.## ..#..", [2, 2, 3, 3]),
        ("#.. ..# #..", []),
    ],
)
def test_tiny_skeletons(text, sizes):
    assert sorted(trace(*np.nonzero(picture(text))).sizes) == sizes


def test_pixels_far_into_a_mosaic_still_join():
    assert trace(
        np.full(5, 2_000_000, np.int32), np.arange(399_998, 400_003, dtype=np.int32)
    ).sizes.tolist() == [5]


def test_topology_equals_sknws():
    import sknw

    lines = [ring((60, 60), 30), ray((60, 60), 20, 30, 55), ray((60, 60), 200, 30, 55)]
    lines.append(shapely.LineString([(10, 110), (110, 112)]))
    image = thin(drawn(lines, (130, 130)).view(bool))
    paths = trace(*np.nonzero(image))

    ours = nx.MultiGraph(list(zip(paths.first, paths.last, strict=True)))
    assert ours.number_of_edges() == 5
    assert nx.is_isomorphic(ours, sknw.build_sknw(image, multi=True))
