import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from raymeta.spaces import MaskSpace, PanelSpace, SlotSpace


def points_in(space, keys):
    return space.bounds[:, 0] + keys


@given(st.sampled_from([PanelSpace, SlotSpace]), st.integers(1, 60), st.integers(1, 70), st.integers(0, 1000))
def test_panels_are_never_empty_or_too_large(kind, features, size, seed):
    space = kind(features, size, seed=seed)
    keys = np.random.default_rng(seed).random((20, len(space.bounds)))
    keys = np.vstack([keys, keys.round(), 0 * keys, 0 * keys + 1])
    sizes = space.decode(points_in(space, keys)).sum(axis=1)
    assert sizes.min() == 1
    assert sizes.max() <= min(size, features)


@given(st.integers(1, 60), st.integers(0, 1000))
def test_decoding_undoes_encoding(features, seed):
    masks = np.random.default_rng(seed).random((10, features)) < 0.3
    masks[:, 0] = True
    capped = [kind(features, masks.sum(axis=1).max(), seed=seed) for kind in (PanelSpace, SlotSpace)]
    for space in (MaskSpace(features, seed=seed), *capped):
        points = space.encode(masks)
        assert ((space.bounds[:, 0] < points) & (points < space.bounds[:, 1])).all()
        assert np.array_equal(space.decode(points), masks)


def test_corners_are_masks_and_the_first_features_win_ties():
    bits = np.array([[False, True, True, False, True, True]])
    mask, panel = MaskSpace(6, seed=0), PanelSpace(6, 2, seed=0)
    corner = np.where(bits, mask.bounds[:, 1], mask.bounds[:, 0])
    assert np.array_equal(mask.decode(corner), bits)
    assert np.flatnonzero(panel.decode(corner)).tolist() == [1, 2]


def test_the_highest_keys_stay():
    space = PanelSpace(4, 2, seed=3)
    assert space.decode(points_in(space, np.array([[0.6, 0.9, 0.7, 0.8]]))).tolist() == [[0, 1, 0, 1]]


def test_the_origin_favours_no_feature():
    origin = np.zeros((1, 10))
    masks = np.vstack([MaskSpace(10, seed=seed).decode(origin) for seed in range(400)])
    panels = np.vstack([PanelSpace(10, 3, seed=seed).decode(origin) for seed in range(400)])
    slots = np.vstack([SlotSpace(10, 3, seed=seed).decode(origin[:, :3]) for seed in range(400)])
    assert np.abs(slots.mean(axis=0) - slots.mean()).max() < 0.08
    assert np.abs(masks.mean(axis=0) - 0.5).max() < 0.1
    assert np.abs(panels.mean(axis=0) - panels.mean()).max() < 0.08
