"""Choosing thresholds for goals, and saying what they will score on new rows. `tune.py` runs it all, in this order:

what is asked    request, goals, goal_figures, settings
choosing         procedure, over ranked_rows. It calls cuts_for_goals for each label, slices, and review
  for a merit    pooled_model and slice_model, on bins; or exact_search, exact_slices and shared_cut
  under floors   floors, with promises and groups for a confidence, and shortfalls where none can be met
estimating       forecast, from held_out, estimates and outcome, into expected and slice_gain
telling          label_records, bands, advice, headline, result_tables, moves; claims keeps what holds after a move
"""
