"""Segmentation masks, in which each pixel is one row of a binary task and the pixels of one image are a group."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from cutline.arrays import Array
from cutline.data.dataset import Dataset
from cutline.data.reading import MASKS
from cutline.errors import InputError, message_of, reword
from cutline.finding import Finding
from cutline.messages import Message, Option

Shape = tuple[int, ...]

IMAGE = "image"  # the column that numbers the images, from 0
MAY_BE_MASKS = "may-be-masks"  # the code of the warning that masks may have been read as labels
AS_MASKS = Message(" If these are masks, set ", Option("task", "binary"), " to make each pixel a row.")


def mask_shape(scores: Shape, truth: Shape) -> Shape | None:
    """Return (images, height, width) if arrays of these shapes could be masks, and otherwise None.

    A volume has one more axis. An axis of channels may have length 1, or for the scores, length 2.
    """
    shape = _without_single_axes(truth)
    is_an_image = len(shape) >= 3 and shape[-1] > 2  # one or two values in the last axis are a batch of a binary task
    return shape if is_an_image and _without_single_axes(scores) in (shape, *_with_two_channels(shape)) else None


def without_one_hot_axis(truth: Array) -> Array:
    """Return the foreground of true masks that have a channel for it and one for the background, first or last.

    Any other array is returned as it is, except that one-hot masks of more classes are refused.
    """
    for axis in (1, -1) if truth.ndim >= 4 and truth.dtype.kind in "biuf" else ():
        if truth.shape[axis] > 1 and (truth.sum(axis=axis) == 1).all():
            if truth.shape[axis] > 2:
                raise InputError(
                    f"these masks have {truth.shape[axis]} classes. Give the channel of one class at a time."
                )
            return np.asarray(truth.take(1, axis=axis))
    return truth


def _without_single_axes(shape: Shape) -> Shape:
    return (*shape[:1], *(length for length in shape[1:] if length != 1))


def _with_two_channels(shape: Shape) -> tuple[Shape, Shape]:
    """Return the shapes of two scores for each pixel: with the channels first, as in PyTorch, and with them last."""
    return (shape[0], 2, *shape[1:]), (*shape, 2)


def pixel_rows(array: Array, shape: Shape) -> Array:
    """Return one value, or two scores, for each pixel of masks that have this `mask_shape`."""
    own_shape = _without_single_axes(array.shape)
    if own_shape == shape:
        return array.reshape(-1)
    has_channels_first = own_shape == _with_two_channels(shape)[0]
    return (np.moveaxis(array.reshape(own_shape), 1, -1) if has_channels_first else array).reshape(-1, 2)


def image_of_pixel(shape: Shape) -> Array:
    """Return the number of each pixel's image."""
    return np.repeat(np.arange(shape[0], dtype=np.int32), math.prod(shape[1:]))


def grouped_by_image(dataset: Dataset, shape: Shape) -> Dataset:
    """Return a dataset of pixels with the column `IMAGE`, which groups its rows if there are several images."""
    message = f"Each pixel of the masks ({_in_words(shape)}) is a row, and the pixels of one image count as a group."
    dataset = dataset.with_column(IMAGE, image_of_pixel(shape))
    return dataset.with_reading([Finding(MASKS, message)], groups=IMAGE if shape[0] > 1 else None)


def read_as_labels(shape: Shape) -> Finding:
    """Return the warning for arrays of this shape that could be masks, and were read as batches of rows."""
    message = Message(
        f"Assumed: the arrays ({_in_words(shape)}) are batches x rows x labels, so there are {shape[-1]:,} labels.",
        AS_MASKS,
        " If they are not, set ",
        Option("task", "multilabel"),
        " to silence this warning.",
    )
    return Finding(MAY_BE_MASKS, message, severity="warning")


@contextmanager
def offering_masks() -> Iterator[None]:
    """Extend any `InputError` from the `with` block with a sentence on how to read the arrays as masks."""
    try:
        yield
    except InputError as error:
        reword(error, message_of(error), AS_MASKS)
        raise


def _in_words(shape: Shape) -> str:
    return " x ".join(map(str, shape))
