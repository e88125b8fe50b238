"""`cutline ner`: run a spaCy pipeline on annotated texts, print its metrics and save its predictions."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cutline.cli.printing import say, show
from cutline.errors import InputError, missing_extra
from cutline.measures.metrics import MAIN_KEYS
from cutline.paths import local_path
from cutline.phrases import heading, shell_word
from cutline.render.blocks import Paragraph, ResultTable
from cutline.writing import refuse_overwriting


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a spaCy pipeline's name or folder")
    parser.add_argument("data", metavar="DATA", help="Prodigy JSONL, a .spacy file, or a folder of them")
    parser.add_argument("out", metavar="OUT", help="the folder to write")
    parser.add_argument("--gpu", action="store_true", help="run on a GPU")
    parser.add_argument("--gpu-id", metavar="N", type=int, help="run on this GPU")
    parser.add_argument("--batch-size", metavar="N", type=int, default=64)
    parser.add_argument("--spans-key", metavar="KEY", help="judge doc.spans[KEY], not doc.ents")


def run(args: Namespace) -> int:
    data, out = local_path(args.data), local_path(args.out)
    try:
        from cutline.adapters.ner.running import run_pipeline, write_outputs
    except ImportError:
        raise missing_extra("running a pipeline needs spaCy", "ner") from None

    if out.is_file():
        raise InputError(f"{out}: this is a file, and OUT is a folder. Choose another.")
    refuse_overwriting(str(out / "predictions.jsonl"), [data, args.model])
    gpu = 0 if args.gpu else None
    if args.gpu_id is not None and args.gpu_id >= 0:
        gpu = args.gpu_id
    result = run_pipeline(args.model, data, gpu, args.batch_size, args.spans_key)
    write_outputs(result, out)
    _show(result.metrics, out)
    return 0


def _show(metrics: Mapping[str, Any], out: Path) -> None:
    """Print each entity type's counts and metrics, what was left out, and how to open the results saved in `out`."""
    count_keys = ("support", "tp", "fp", "fn", "token_tn")
    keys = (*count_keys, "p", "r", "f")
    rows = [[name, *(values[key] for key in keys)] for name, values in (metrics["ents_per_type"] or {}).items()]
    rows.append(["all", *(metrics.get(f"ents_{key}", "") for key in keys)])
    show([ResultTable.from_rows(list(map(heading, ("type", *count_keys, *MAIN_KEYS))), rows)])
    say()
    for reason, count in metrics["left_out"].items():
        say(f"Left out: {count:,} {reason.replace('_', ' ')}.")
    if metrics["scores_from"]:
        note = (
            "These are the pipeline's own predictions. predictions.jsonl also has the spans that it did not keep, "
            f"scored by {metrics['scores_from']}, so its counts at 0.5 can differ."
        )
    else:
        note = "This pipeline has neither ner nor spancat, so its spans have no scores and no thresholds."
    show([Paragraph(note)])
    say(f"Wrote {out}. Open it with: cutline {shell_word(out / 'predictions.jsonl')}")
