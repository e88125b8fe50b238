"""The losses on the Diagnose page are weighted as scikit-learn weights them."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import brier_score_loss, log_loss

from app_testing import csv_upload, go_to, run, start, workspace_of
from cutline.data.population import Population
from made import multilabel, wide


@pytest.mark.slow
def test_the_calibration_view_follows_the_row_weights():
    scores, truth = multilabel(400)
    weights = np.where(abs(scores[:, 0]) > 2, 20, 1)  # as in a sample that keeps few of the easy rows
    app = start(csv_upload("val.csv", wide(scores, truth).assign(w=weights)))
    workspace_of(app).set_population(Population("w"))
    go_to(app, "diagnose").button_group("diagnose-view").set_value("Calibration")
    run(app).session_state["losses-of-every-label"] = True
    by_label, by_method = (table.value for table in run(app).dataframe)

    for column, loss in (("log loss", log_loss), ("Brier score", brier_score_loss)):
        expected = [loss(truth[:, label], expit(scores[:, label]), sample_weight=weights) for label in range(4)]
        assert by_label[column].tolist() == pytest.approx(expected)
        assert by_method[column][0] == pytest.approx(expected[0])
