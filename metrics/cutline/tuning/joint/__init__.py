"""Joint goals, such as any-fpr<=1%, which hold for all labels together. docs/joint-goals.md describes the method.

Trying every combination of cuts would overfit. So the labels' cuts move together along one path, and the search only
chooses how far to go:

1. `paths` lays out a few such paths, from flagging nothing to flagging everything.
2. `step_counts` counts the joint metrics at each step of a path.
3. `search` chooses the path and the step, on rows that the path was not fitted to.
4. `estimates` says what to expect on new rows, and `findings` what the user should know.
"""
