"""The CI gate on labelled data: do shipped thresholds still deliver, and if not, why?"""
