"""Outliers that are made from a batch of known inputs, and so need no unknown data."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

#: A flat input whose length is a square of at least this side is taken for a picture.
_LEAST_SIDE = 14
_TILES = 4
#: From some inputs, and the batch that they are of.
Way = Callable[[Tensor, Tensor], Tensor]


def made_outliers(inputs: Tensor) -> Tensor:
    """One for each input, of its shape and on its scale. Each is made in one of several ways."""
    if not inputs.is_floating_point():
        return _word_salad(inputs)
    side = math.isqrt(inputs[0].numel())
    if inputs.ndim == 4 or (side >= _LEAST_SIDE and side**2 == inputs[0].numel()):
        is_last = inputs.ndim == 4 and inputs.shape[3] < inputs.shape[1]
        pictures = inputs if inputs.ndim == 4 else inputs.reshape(-1, 1, side, side)
        pictures = pictures.movedim(3, 1) if is_last else pictures
        made = _by_one_of(pictures, _tiled, _blurred, _overlaid, _overlaid, _clouds, _shapes)
        return made.movedim(1, 3) if is_last else made.reshape(inputs.shape)
    return _by_one_of(inputs.flatten(1), _scrambled, _flung).reshape(inputs.shape)


def _by_one_of(inputs: Tensor, *ways: Way) -> Tensor:
    drawn = torch.randint(len(ways), (len(inputs),), device=inputs.device)
    made = inputs.clone()
    for number, way in enumerate(ways):
        if len(rows := torch.nonzero(drawn == number)[:, 0]):
            made[rows] = way(inputs[rows], inputs).to(made.dtype)
    return made


def _resized(pictures: Tensor, size: tuple[int, ...], mode: str = "bilinear") -> Tensor:
    return functional.interpolate(pictures, size, mode=mode)


def _tiled(pictures: Tensor, batch: Tensor) -> Tensor:
    """Tiles from all over the batch."""
    count, channels, height, width = pictures.shape
    high, wide = -(-height // _TILES), -(-width // _TILES)
    padded = functional.pad(
        batch, (0, wide * _TILES - width, 0, high * _TILES - height), "replicate"
    )
    tiles = padded.unfold(2, high, high).unfold(3, wide, wide).movedim(1, 3).flatten(0, 2)
    drawn = tiles[torch.randint(len(tiles), (count, _TILES, _TILES))]
    whole = drawn.permute(0, 3, 1, 4, 2, 5).reshape(count, channels, high * _TILES, wide * _TILES)
    return whole[..., :height, :width]


def _blurred(pictures: Tensor, batch: Tensor) -> Tensor:
    small = functional.adaptive_avg_pool2d(pictures, int(torch.randint(2, 5, ())))
    return _stretched(_resized(small, pictures.shape[2:]), batch)


def _overlaid(pictures: Tensor, batch: Tensor) -> Tensor:
    """The lighter of two others, each turned and enlarged."""
    first, second = (_turned(batch[rows]) for rows in torch.randint(len(batch), (2, len(pictures))))
    return torch.maximum(first, second)


def _turned(pictures: Tensor) -> Tensor:
    angle = 2 * math.pi * torch.rand(len(pictures))
    turn = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).reshape(-1, 2, 2)
    zoom, move = 0.7 + 0.3 * torch.rand(len(angle), 1, 2), 0.05 * torch.randn(len(angle), 2, 1)
    mapping = torch.cat([turn * zoom, move], 2).to(pictures)
    grid = functional.affine_grid(mapping, list(pictures.shape), align_corners=False)
    return functional.grid_sample(pictures, grid.clamp(-1, 1), align_corners=True)


def _noise(like: Tensor) -> Tensor:
    """From 0 to 1, with detail of random sizes, and often without colour."""
    count, channels, height, width = like.shape
    noise = torch.zeros_like(like)
    for _ in range(3):
        cells = [max(2, round(side ** float(torch.rand(())))) for side in (height, width)]
        layer = torch.randn(count, channels, *cells, device=like.device, dtype=like.dtype)
        noise += _resized(layer, (height, width)) * torch.rand_like(like[:, :1, :1, :1]) ** 2
    noise = torch.where(torch.rand_like(like[:, :1, :1, :1]) < 0.5, noise[:, :1], noise)
    return _in_unit_range(noise)


def _in_unit_range(pictures: Tensor) -> Tensor:
    low, high = pictures.amin((1, 2, 3), True), pictures.amax((1, 2, 3), True)
    return (pictures - low) / (high - low).clamp(min=1e-6)


def _stretched(pictures: Tensor, batch: Tensor) -> Tensor:
    """Over a random part of the batch's range."""
    low, high = batch.amin((0, 2, 3), True), batch.amax((0, 2, 3), True)
    start, stop = (0.5 * torch.rand_like(pictures[:, :1, :1, :1]) ** 2 for _ in range(2))
    return low + (high - low) * (start + (1 - start - stop) * _in_unit_range(pictures))


def _clouds(pictures: Tensor, batch: Tensor) -> Tensor:
    return _stretched(_noise(pictures), batch)


def _shapes(pictures: Tensor, batch: Tensor) -> Tensor:
    """A patch of texture with a sharp edge, on a plain ground."""
    coarse = torch.rand_like(pictures[:, :1, :3, :3])
    field = _resized(functional.pad(coarse, (1, 1, 1, 1)), pictures.shape[2:], "bicubic")
    inside = field > torch.rand_like(field[:, :, :1, :1]) * 0.4
    ground = (torch.rand_like(field[:, :, :1, :1]) < 0.3).to(field.dtype)
    return _stretched(torch.where(inside, 0.3 + 0.7 * _noise(pictures), ground), batch)


def _scrambled(rows: Tensor, batch: Tensor) -> Tensor:
    """Each cell from another row and column, at twice its distance from that column's mean."""
    mean, spread = batch.mean(0), batch.std(0, correction=0)
    scores = ((batch - mean) / spread.clamp(min=1e-12)).flatten()
    return mean + 2 * spread * scores[torch.randint(len(scores), rows.shape)]


def _flung(rows: Tensor, batch: Tensor) -> Tensor:
    """Farther out in its own direction, where a network tends to be surest."""
    mean = batch.mean(0)
    away = (rows - mean) / (rows - mean).norm(dim=1, keepdim=True).clamp(min=1e-12)
    reach = (batch - mean).norm(dim=1).max() * (1.5 + 2 * torch.rand_like(rows[:, :1]))
    flung: Tensor = mean + away * reach
    return flung


def _word_salad(tokens: Tensor) -> Tensor:
    """Random tokens, between the padding and the marks that every text has."""
    in_every_row = (tokens[:, :, None] == tokens[0]).any(1).all(0)
    marks = torch.cat([tokens[0, in_every_row], tokens.flatten().mode().values[None]])
    return torch.where(
        torch.isin(tokens, marks), tokens, torch.randint_like(tokens, int(tokens.max()) + 1)
    )
