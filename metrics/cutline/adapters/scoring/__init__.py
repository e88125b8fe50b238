"""Runs a Hugging Face model on texts: the work of `cutline.score` and `cutline score`.

`score.py` has the steps in order. Only `loading.py` and `running.py` import torch and transformers.
"""
