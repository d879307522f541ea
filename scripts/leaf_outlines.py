"""Model-labelled leaf and lesion masks, for the photo sets that come with class names only."""

from collections.abc import Sequence

import cv2
import numpy as np

BACKGROUND, LEAF, LESION, UNSURE = 0, 1, 2, 255


def _disc(diameter: int) -> np.ndarray:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter))


def _largest_filled(mask: np.ndarray) -> np.ndarray:
    outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    largest = sorted(outlines, key=cv2.contourArea)[-1:]
    return cv2.fillPoly(np.zeros(mask.shape, np.uint8), largest, 1)


def _cut(rgb: np.ndarray, rough: np.ndarray, inner: int, outer: int) -> np.ndarray:
    """GrabCut, free to move the rough outline that many pixels in or out."""
    if not 0.02 < rough.mean() < 0.9:
        return rough
    marks = np.where(cv2.dilate(rough, _disc(2 * outer + 1)), cv2.GC_PR_BGD, cv2.GC_BGD)
    marks[rough > 0] = cv2.GC_PR_FGD
    marks[cv2.erode(rough, _disc(2 * inner + 1)) > 0] = cv2.GC_FGD
    cv2.setRNGSeed(0)
    marks, *_ = cv2.grabCut(rgb, marks.astype(np.uint8), None, None, None, 1, cv2.GC_INIT_WITH_MASK)
    return _largest_filled(cv2.medianBlur(marks & 1, 5))


def leaf_on_card(rgb: np.ndarray) -> np.ndarray:
    """A picked leaf: whatever is greener or yellower than the grey card, shadows excepted."""
    red, green, blue = cv2.GaussianBlur(rgb, (0, 0), 1.2).astype(np.float32).transpose(2, 0, 1)
    total = red + green + blue + 60
    coloured = np.zeros(total.shape, bool)
    for tint in ((green - blue) / total, (green - red) / total * (green > 0.9 * blue)):
        card = np.percentile(np.concatenate([tint[0], tint[-1], tint[:, 0], tint[:, -1]]), 70)
        coloured |= tint > max(card, -0.008) + 0.03
    rough = _largest_filled(cv2.morphologyEx(coloured.view(np.uint8), cv2.MORPH_CLOSE, _disc(7)))
    return _cut(rgb, rough, 3, 12)


def leaf_on_paper(rgb: np.ndarray) -> np.ndarray:
    """A picked leaf in soft light: whatever has less blue than the paper."""
    blue = cv2.GaussianBlur(rgb[..., 2], (0, 0), 1)
    return _largest_filled(cv2.threshold(blue, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1])


def leaves_on_trees(photos: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The leaf that each photo is of.

    A linear probe on DINOv2's patches learns it from the photographer's habit of centring it.
    """
    import timm
    import torch

    network = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=252)
    tokens = []
    with torch.no_grad(), torch.autocast("cpu"):
        for rgb in photos:
            values = torch.from_numpy(cv2.resize(rgb, (252, 252), interpolation=cv2.INTER_AREA))
            values = (values.permute(2, 0, 1)[None] - 115.0) / 58
            tokens.append(network.eval().forward_features(values)[0, 1:].float().numpy())
    patches = np.array(tokens).reshape(len(photos), 18, 18, -1)
    distance = np.hypot(*(np.indices((18, 18)) - 8.5))
    everywhere = patches.reshape(-1, patches.shape[-1])
    spread = np.cov(everywhere.T)
    spread += 3 * np.trace(spread) / len(spread) * np.eye(len(spread))
    inside, outside = patches[:, distance < 3], patches[:, distance > 9]
    for _ in range(3):
        means = [part.reshape(-1, len(spread)).mean(axis=0) for part in (inside, outside)]
        direction = np.linalg.solve(spread, means[0] - means[1])
        scores = (patches - means[1]) @ direction / ((means[0] - means[1]) @ direction)
        inside, outside = patches[scores > 0.6], patches[scores < 0.4]
    masks = []
    for rgb, score, tokens in zip(photos, scores, patches, strict=True):
        # The main leaf resembles its own best patches more than its neighbours do.
        ranks = score - 0.04 * distance
        own, other = (
            tokens[chosen].mean(axis=0)
            for chosen in (ranks >= np.quantile(ranks, 0.92), score <= np.quantile(score, 0.35))
        )
        likeness = (tokens - other) @ (own - other) / np.square(own - other).sum()
        smooth = cv2.resize((score + likeness) / 2, rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC)
        masks.append(_cut(rgb, _largest_filled(smooth > 0.55), 10, 10))
    return masks


def lesions(rgb: np.ndarray, leaf: np.ndarray) -> np.ndarray:
    """The full mask of a diseased leaf: lesions are browner or redder than its own green."""
    lab = cv2.cvtColor(
        cv2.GaussianBlur(rgb, (0, 0), 0.8).astype(np.float32) / 255, cv2.COLOR_RGB2Lab
    )
    light, red, yellow = lab.transpose(2, 0, 1)
    blade = cv2.morphologyEx(leaf, cv2.MORPH_OPEN, _disc(13))
    inner = cv2.erode(blade, _disc(5)) > 0
    mask = leaf.copy()
    if not inner.any():
        return mask
    hue = np.degrees(np.arctan2(yellow + 4, red))
    hue = np.where(hue < -90, hue + 360, hue)
    turned = np.percentile(hue[inner], 70) - hue
    lit = light > 12
    sure = inner & lit & (turned > 22) & (hue < 100)
    sure = cv2.morphologyEx(sure.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8))
    sure = cv2.morphologyEx(sure, cv2.MORPH_CLOSE, _disc(5))
    mask[inner & (turned > 16) & (hue < 112)] = UNSURE
    mask[(cv2.dilate(sure, _disc(7)) > 0) & (leaf > 0) & ~inner] = UNSURE
    mask[(sure > 0) & (leaf > 0)] = LESION
    # A greyish patch at the edge is card or, if dark, shadow that the outline took in.
    grey = (np.hypot(red, yellow) < 11) & ((hue < 100) | (hue > 230) | ~lit) & (leaf > 0)
    count, patches = cv2.connectedComponents(grey.view(np.uint8))
    at_edge = np.bincount(patches[cv2.erode(leaf, _disc(5)) == 0], minlength=count) > 0
    taken_in = at_edge[patches] & grey
    mask[taken_in] = np.where(light < 22, BACKGROUND, UNSURE)[taken_in]
    return mask


def without_lesions(rgb: np.ndarray, leaf: np.ndarray) -> np.ndarray:
    """The full mask of a leaf whose class has no lesions. Its edge is where the green ends."""
    full, edge = lesions(rgb, leaf), cv2.erode(leaf, _disc(13)) == 0
    return np.where((full == BACKGROUND) | (edge & (full > LEAF)), BACKGROUND, leaf).astype(
        np.uint8
    )


def with_unsure_edge(mask: np.ndarray, width: int) -> np.ndarray:
    edge = cv2.morphologyEx((mask > 0).view(np.uint8), cv2.MORPH_GRADIENT, _disc(width))
    return np.where(edge, UNSURE, mask).astype(np.uint8)
