"""The dashboard says when the rows cannot support a guarantee, and advises no threshold where no scores were saved."""

import numpy as np
from scipy.special import expit

import cutline
from cutline.data.population import Population
from cutline.workspace.outcome import outcome_of, tuning_advice
from made import multilabel

SCORES, TRUTH = multilabel(1500, 2, separation=2)


def workspace_of(scores, **options):
    return cutline.show(cutline.Predictions(scores, TRUTH, names=["a", "b"], **options))._workspace


def test_a_guarantee_that_a_prevalence_rules_out_is_dropped_with_a_finding():
    workspace = workspace_of(SCORES, kind="logits")
    workspace.change_settings(goal="flagged<=10%", confidence=0.9)
    workspace.set_population(Population(prevalence=0.05))
    assert not workspace.payload()["guarantee"]["isPossible"]
    workspace.tune()
    assert "guarantee-dropped" in [finding.code for finding in tuning_advice(workspace.state)]
    assert not workspace.state.request_has_changed
    workspace.set_lock(0, True)
    workspace.tune()
    assert "guarantee-dropped" in [finding["code"] for finding in workspace.thresholds().findings]


def test_no_threshold_is_advised_below_the_saved_scores_and_a_slider_there_is_warned_of():
    probabilities = expit(SCORES)
    workspace = workspace_of(np.where(probabilities > 0.8, probabilities, 0), kind="probabilities")
    workspace.move_to_best_f1([0, 1])
    assert workspace.state.decisions.thresholds.min() > 0.79
    workspace.set_threshold(1, 0.2)
    assert ("truncated-scores", ("b",)) in [(found.code, found.labels) for found in workspace.evaluation().findings]
    workspace.change_settings(goal="recall>=0.95")
    workspace.tune()
    assert outcome_of(workspace.state).unmet.sentence.endswith("Save all scores to judge lower thresholds.")
    assert "truncated-scores" not in [finding.code for finding in tuning_advice(workspace.state)]
