import cv2
import numpy as np

from retinaq.shared.domain import Layer
from retinaq.workers.segmentation.layers import DETAIL_LAYERS, THRESHOLD
from retinaq.workers.segmentation.second_look import without_doubted
from retinaq.workers.segmentation.suspects import TILE, cut_tiles, find_suspects


def layers_with(**spots):
    layers = {layer: np.zeros((1024, 1024), np.uint8) for layer in DETAIL_LAYERS}
    for name, drawn in spots.items():
        for x, y, probability in drawn:
            cv2.circle(layers[Layer[name]], (x, y), 2, probability, -1)
    return layers


def test_many_red_spots_crowd_out_no_bright_one():
    dots = [(x, y, 250) for x in range(100, 900, 80) for y in range(100, 900, 80)]
    suspects = find_suspects(layers_with(MICROANEURYSMS=dots, HARD_EXUDATES=[(540, 540, 90), (300, 940, 30)]))
    assert len(suspects) == 41
    assert np.abs(suspects[-1] - (540, 540, 90)).max() <= 2


def test_a_tile_is_centred_on_its_suspect_even_at_the_edge():
    enhanced = np.zeros((1024, 1024, 3), np.uint8)
    enhanced[1022, 2] = enhanced[300, 700] = 255
    tiles = cut_tiles(enhanced, np.array([(2, 1022, 200), (700, 300, 100)]))
    assert tiles.shape == (2, TILE, TILE, 3) and (tiles[:, TILE // 2, TILE // 2] == 255).all()
    assert cut_tiles(enhanced, find_suspects(layers_with())).shape == (1, TILE, TILE, 3)


def test_only_what_is_doubted_and_far_from_a_sure_lesion_is_no_longer_drawn():
    red = [(100, 100, 255), (500, 500, 255), (530, 500, 255), (800, 800, 255)]
    layers = layers_with(HAEMORRHAGES=red, HARD_EXUDATES=[(110, 100, 255)], VESSELS=red)
    chances = np.array([(0.01, 0.01, 0.9, 0), (0, 0.9, 0, 0), (0, 0.01, 0, 0), (0.3, 0, 0, 0)])
    kept = without_doubted(layers, np.array(red), chances)
    assert [kept[Layer.HAEMORRHAGES][y, x] >= THRESHOLD for x, y, _ in red] == [False, True, True, True]
    assert all((kept[layer] == layers[layer]).all() for layer in (Layer.HARD_EXUDATES, Layer.VESSELS))
