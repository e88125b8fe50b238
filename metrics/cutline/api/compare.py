"""`cutline.compare`."""

from collections.abc import Mapping, Sequence

from cutline.api.predictions import Predictions, dataset_of
from cutline.data.population import Column, Population
from cutline.diagnosis.compare_models import compare_models
from cutline.diagnosis.comparison import Comparison


def compare(
    models: Mapping[str, Predictions] | Sequence[Predictions],
    goal: str = "f1",
    *,
    groups: Column | None = None,
    seed: int = 0,
) -> Comparison:
    """Test whether models that scored the same rows really differ. Each gets its own thresholds for `goal`.

    Args:
        models: A {name: predictions} mapping, or a list; the first is the baseline. Rows match by id if they have one.
        goal: What each model is tuned for and judged by, as for `cutline.tune`.
        groups: A column's name, or one value for each row of the first model. Rows of one group stay together.
        seed: The seed of the folds and of the bootstrap.

    Returns:
        A result with `to_dict()`, which is what `cutline compare --json` prints, and `chart()`.

    Example:
        >>> truth = np.arange(200) % 2
        >>> noise = np.random.default_rng(0).normal(size=200)
        >>> old, new = (cutline.Predictions(noise + gap * truth, truth) for gap in (1, 4))
        >>> cutline.compare({"old": old, "new": new}).to_dict()["differences"][0]["goal"]["verdict"]
        'better'
    """
    if isinstance(models, Predictions):
        models = [models]
    if not isinstance(models, Mapping):
        models = {f"model {number}": predictions for number, predictions in enumerate(models, 1)}
    datasets = {str(name): dataset_of(predictions) for name, predictions in models.items()}
    return compare_models(datasets, str(goal), Population(groups=groups), seed=seed)
