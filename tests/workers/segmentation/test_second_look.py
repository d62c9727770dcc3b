import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from retinaq.shared.domain import Layer
from retinaq.workers.segmentation.layers import DETAIL_LAYERS, THRESHOLD
from retinaq.workers.segmentation.second_look import look_at_enough, without_doubted
from retinaq.workers.segmentation.suspects import BRIGHT, RED, TILE, cut_tiles, find_suspects


def layers_with(**spots):
    layers = {layer: np.zeros((1024, 1024), np.uint8) for layer in DETAIL_LAYERS}
    for name, drawn in spots.items():
        for x, y, probability in drawn:
            cv2.circle(layers[Layer[name]], (x, y), 2, probability, -1)
    return layers


def test_many_red_spots_crowd_out_no_bright_one():
    dots = [(x, y, 250) for x in range(100, 900, 80) for y in range(100, 900, 80)]
    layers = layers_with(MICROANEURYSMS=dots, HARD_EXUDATES=[(540, 540, 140), (300, 940, 100)])
    (bright,) = find_suspects(layers, BRIGHT)
    assert len(find_suspects(layers, RED)) == 40
    assert np.abs(bright - (540, 540, 140)).max() <= 2


def test_a_tile_is_centred_on_its_suspect_even_at_the_edge():
    enhanced = np.zeros((1024, 1024, 3), np.uint8)
    enhanced[1022, 2] = enhanced[300, 700] = 255
    tiles = cut_tiles(enhanced, np.array([(2, 1022, 200), (700, 300, 100)]))
    assert tiles.shape == (2, TILE, TILE, 3) and (tiles[:, TILE // 2, TILE // 2] == 255).all()
    assert cut_tiles(enhanced, find_suspects(layers_with(), RED)).shape == (0, TILE, TILE, 3)


def test_only_what_is_doubted_and_far_from_a_sure_lesion_is_no_longer_drawn():
    red = [(100, 100, 255), (500, 500, 255), (530, 500, 255), (800, 800, 255)]
    layers = layers_with(HAEMORRHAGES=red, HARD_EXUDATES=[(110, 100, 255)], VESSELS=red)
    signs = np.array([(0.01, 0.01, 0.9, 0), (0, 0.9, 0, 0), (0, 0.01, 0, 0), (0.3, 0, 0, 0)])
    kept = layers | without_doubted(layers, RED, np.array(red), RED.chances(signs))
    assert [kept[Layer.HAEMORRHAGES][y, x] >= THRESHOLD for x, y, _ in red] == [False, True, True, True]
    assert all((kept[layer] == layers[layer]).all() for layer in (Layer.HARD_EXUDATES, Layer.VESSELS))


def looked_at(lesions):
    """Suspects in a row, of which these are truly lesions. Gives those seen, and how many lesions they stand for."""
    suspects, asked = np.array([(x, 0, 255 - x) for x in range(len(lesions))]).reshape(-1, 3), []

    def look(some):
        asked.extend(some[:, 0])
        return np.outer([lesions[x] for x in some[:, 0]], (1.0, 0, 0, 0))

    seen, signs, stands_for = look_at_enough(look, suspects, RED)
    assert asked == seen[:, 0].tolist() and len(set(asked)) == len(asked)
    assert stands_for.sum() == pytest.approx(len(lesions))
    return asked, (stands_for @ signs)[0]


@settings(derandomize=True)
@given(st.integers(0, RED.most), st.sets(st.integers(0, RED.most), max_size=5))
def test_a_few_lesions_are_all_seen_however_many_specks_rank_above_them(count, places):
    lesions = [place in places for place in range(count)]
    seen, counted = looked_at(lesions)
    assert (len(seen), counted) == (count, sum(lesions))


@pytest.mark.parametrize("count", [13, 25, 40])
def test_a_sample_speaks_for_an_eye_full_of_lesions(count):
    seen, counted = looked_at([True] * count)
    assert (len(seen), counted) == (RED.sample, pytest.approx(count))
    assert looked_at([place < 0.6 * count for place in range(count)])[1] == pytest.approx(0.6 * count, rel=0.15)
