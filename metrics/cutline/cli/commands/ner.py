"""`cutline ner`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cutline.cli.printing import paragraph, say, table
from cutline.errors import InputError, missing_extra
from cutline.measures.counts import RATES
from cutline.phrases import shell_word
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
    try:
        from cutline.adapters.ner.outputs import write_outputs
        from cutline.adapters.ner.running import run_pipeline
    except ImportError:
        raise missing_extra("running a pipeline needs spaCy", "ner") from None

    out = Path(args.out)
    if out.is_file():
        raise InputError(f"{out}: this is a file, and OUT is a folder. Choose another.")
    refuse_overwriting(str(out / "predictions.jsonl"), [args.data])
    gpu = args.gpu_id if args.gpu_id is not None and args.gpu_id >= 0 else 0 if args.gpu else None
    result = run_pipeline(args.model, Path(args.data), gpu, args.batch_size, args.spans_key)
    write_outputs(result, out)
    _show(result.metrics, out)
    return 0


def _show(metrics: Mapping[str, Any], out: Path) -> None:
    keys = ("support", "tp", "fp", "fn", "token_tn", "p", "r", "f")
    rows = [[name, *(one[key] for key in keys)] for name, one in (metrics["ents_per_type"] or {}).items()]
    table(["type", *keys[:5], *RATES], [*rows, ["all", *(metrics.get(f"ents_{key}", "") for key in keys)]])
    say()
    for what, count in metrics["left_out"].items():
        say(f"Left out: {count:,} {what.replace('_', ' ')}.")
    if metrics["scores_from"]:
        paragraph(
            "These are the pipeline's own predictions. predictions.jsonl also has the spans that it passed over, "
            f"scored by {metrics['scores_from']}, so its counts at 0.5 can differ."
        )
    else:
        paragraph("This pipeline has neither ner nor spancat, so its spans have no scores and no thresholds.")
    say(f"Wrote {out}. Open it with: cutline {shell_word(out / 'predictions.jsonl')}")
