"""Segmentation masks: each pixel is a row if the task is binary, and any other reading says that it could be."""

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

import cutline

RNG = np.random.default_rng(0)
MASKS = RNG.random((12, 6, 5)) < 0.3
LOGITS = RNG.normal(size=MASKS.shape) + 2 * MASKS - 1 + RNG.normal(size=(12, 1, 1))
BOTH_CLASSES = np.stack([np.zeros_like(LOGITS), LOGITS], axis=1)
SHAPES = {
    "plain": (LOGITS, MASKS),
    "one channel": (LOGITS[:, None], MASKS[:, None]),
    "one channel, last": (LOGITS[..., None], MASKS),
    "two channels": (BOTH_CLASSES, MASKS * 1),
    "two channels, last": (np.moveaxis(BOTH_CLASSES, 1, -1), MASKS),
    "one-hot": (BOTH_CLASSES, np.stack([~MASKS, MASKS], axis=1)),
    "bytes": (LOGITS, MASKS * np.uint8(255)),
    "a volume": (LOGITS.reshape(12, 2, 3, 5), MASKS.reshape(12, 2, 3, 5)),
}


def ways_in(scores, masks, **options):
    np.save("scores.npy", scores), np.save("masks.npy", masks)
    np.savez("both.npz", logits=scores, masks=masks)
    yield lambda: cutline.Predictions(scores, masks, **options)
    yield lambda: cutline.load("scores.npy", "masks.npy", **options)
    yield lambda: cutline.load("both.npz", **options)


@pytest.mark.parametrize("shape", SHAPES)
def test_each_pixel_is_a_row_and_each_image_a_group(folder, shape):
    cutline.save("saved.npz", *SHAPES[shape], task="binary")
    flat = cutline.Predictions(LOGITS.reshape(-1), MASKS.reshape(-1))
    wanted = cutline.evaluate(flat, groups=np.repeat(range(12), 30)).per_label
    for read in (*ways_in(*SHAPES[shape], task="binary"), lambda: cutline.load("saved.npz")):
        found = cutline.evaluate(read(), intervals=True).per_label
        assert (
            found[["tn", "fp", "fn", "tp"]].values[0].tolist()
            == confusion_matrix(MASKS.ravel(), LOGITS.ravel() > 0).ravel().tolist()
        )
        assert found.precision_low.item() == pytest.approx(wanted.precision_low.item())


@pytest.mark.parametrize("shape", SHAPES)
def test_masks_are_never_read_as_labels_in_silence(folder, shape):
    for read in ways_in(*SHAPES[shape]):
        try:
            said = " ".join(finding["message"] for finding in cutline.tune(read()).findings)
        except cutline.InputError as refusal:
            said = str(refusal)
        assert "'binary' to make each pixel a row" in said


def test_saving_masks_as_labels_warns_and_a_stated_task_is_not_doubted(folder):
    with pytest.warns(UserWarning, match="task='binary'"):
        cutline.save("val.npz", LOGITS, MASKS)
    for read in ways_in(LOGITS, MASKS, task="multilabel"):
        assert "may-be-masks" not in [finding.code for finding in cutline.evaluate(read()).findings]


def test_images_are_joined_by_their_ids_and_files_of_masks_are_stacked(folder):
    ids = np.array([f"scan{number}" for number in range(12)])
    np.savez("scores.npz", logits=LOGITS, id=ids), np.savez("truth.npz", labels=MASKS[::-1], id=ids[::-1])
    np.savez("a.npz", logits=LOGITS[:5], labels=MASKS[:5], id=ids[:5])
    np.savez("b.npz", logits=LOGITS[5:], labels=MASKS[5:], id=ids[5:])
    for files in (["scores.npz", "truth.npz"], ["a.npz", "b.npz"]):
        val = cutline.load(files, task="binary")
        assert cutline.evaluate(val).per_label.tp.item() == (MASKS & (LOGITS > 0)).sum()
        assert val.column("id").tolist() == ids.repeat(30).tolist()
    assert (val.column("file") == "a.npz").sum() == 5 * 30


def test_a_few_images_give_a_precision_near_the_measured_one_and_their_thresholds_serve_flat_rows(folder):
    masks = RNG.random((5, 30, 30)) < 0.3
    logits = RNG.normal(size=masks.shape) + 4 * masks - 2
    chosen = cutline.tune(cutline.Predictions(logits, masks, task="binary"))
    assert chosen.expected["macro"]["precision"] == pytest.approx(
        masks.ravel()[chosen.apply(logits.ravel())[:, 0]].mean(), abs=0.02
    )
    assert cutline.tune(cutline.Predictions(logits.ravel(), masks.ravel()), like=chosen).names == chosen.names
