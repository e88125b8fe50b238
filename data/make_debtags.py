"""Fine-tune DistilRoBERTa to predict Debian package tags, and save its logits as the demo.

apt-cache dumpavail > packages.txt
python data/make_debtags.py packages.txt
"""

import argparse
import random
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

MODEL = "distilbert/distilroberta-base"
EPOCHS, BATCH, TRAIN_SAMPLE = 2, 32, 4000
BODY_RATE, HEAD_RATE = 6e-5, 1e-3
LIBRARIES_KEPT = 0.4  # half of Debian is called lib-something, and those packages teach little

TAGS = {
    "role::program": "program",
    "role::shared-lib": "shared library",
    "role::documentation": "documentation",
    "role::plugin": "plugin",
    "interface::graphical": "graphical",
    "interface::commandline": "command line",
    "interface::daemon": "daemon",
    "implemented-in::perl": "Perl",
    "implemented-in::python": "Python",
    "implemented-in::java": "Java",
    "use::gameplaying": "game",
    "use::editing": "editor",
    "use::converting": "converter",
    "use::monitor": "monitoring",
    "network::server": "server",
    "works-with::audio": "audio",
    "works-with::image": "images",
    "works-with::video": "video",
    "works-with::mail": "e-mail",
    "works-with::db": "databases",
    "made-of::font": "font",
    "field::mathematics": "mathematics",
    "field::biology": "biology",
    "security::cryptography": "cryptography",
    "use::chatting": "chat",
    "admin::backup": "backup",
}


@dataclass(frozen=True)
class Package:
    name: str
    source: str
    section: str
    text: str
    truth: tuple[bool, ...]


def read_packages(path: Path) -> list[Package]:
    packages = {}
    for block in path.read_text(encoding="utf-8").split("\n\n"):
        fields = dict(re.findall(r"^([\w-]+): (.*(?:\n .*)*)", block, re.MULTILINE))
        if "Tag" not in fields:
            continue
        name, tags = fields["Package"], set(re.split(r",\s*", fields["Tag"]))
        packages[name] = Package(
            name=name,
            source=fields.get("Source", name).split()[0],
            section=fields["Section"].rsplit("/", 1)[-1],
            text=f"{name}: {fields['Description'].splitlines()[0]}",
            truth=tuple(tag in tags for tag in TAGS),
        )
    return [packages[name] for name in sorted(packages)]


def split_of(package: Package) -> str:
    """Packages built from one source have near-identical text, so they share a split."""
    bucket = zlib.crc32(package.source.encode()) % 100
    return "validation" if bucket < 15 else "test" if bucket < 30 else "train"


def batches(packages: list[Package], rng: random.Random) -> list[list[Package]]:
    """Shuffled batches of similar length, which halves the padding."""
    ordered = sorted(packages, key=lambda package: len(package.text) + rng.uniform(0, 25))
    groups = [ordered[start : start + BATCH] for start in range(0, len(ordered), BATCH)]
    rng.shuffle(groups)
    return groups


def forward(model: Any, tokenizer: Any, batch: list[Package]) -> Any:
    texts = [package.text for package in batch]
    return model(**tokenizer(texts, padding=True, truncation=True, max_length=40, return_tensors="pt")).logits


def save(path: Path, model: Any, tokenizer: Any, packages: list[Package]) -> None:
    model.eval()
    with torch.no_grad():
        logits = [forward(model, tokenizer, packages[at : at + 64]) for at in range(0, len(packages), 64)]
    np.savez_compressed(
        path,
        logits=torch.cat(logits).numpy(),
        truth=np.array([package.truth for package in packages], dtype=np.int8),
        names=np.array(list(TAGS.values())),
        id=np.array([package.name for package in packages]),
        section=np.array([package.section for package in packages]),
        source=np.array([package.source for package in packages]),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", type=Path, help="the output of `apt-cache dumpavail`")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    options = parser.parse_args()
    rng = random.Random(0)
    torch.manual_seed(0)
    packages = read_packages(options.packages)
    train, validation, test = ([p for p in packages if split_of(p) == s] for s in ("train", "validation", "test"))
    train = [package for package in train if not package.name.startswith("lib") or rng.random() < LIBRARIES_KEPT]
    print(f"{len(train)} training, {len(validation)} validation and {len(test)} test packages", flush=True)

    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=len(TAGS))
    model.roberta.embeddings.requires_grad_(False)  # half of the weights; freezing them saves CPU time
    # Without these two, a short run learns only to say no to the rare tags.
    share = torch.tensor([package.truth for package in train], dtype=torch.float32).mean(dim=0)
    weight = ((1 - share) / share).sqrt()
    model.classifier.out_proj.bias.data = -weight.log()
    groups = [
        {"params": model.roberta.encoder.parameters(), "lr": BODY_RATE},
        {"params": model.classifier.parameters(), "lr": HEAD_RATE},
    ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    steps = EPOCHS * -(-len(train) // BATCH)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 60, 1 - step / steps))

    for epoch in range(1, EPOCHS + 1):
        model.train()
        for step, batch in enumerate(batches(train, rng)):
            truth = torch.tensor([package.truth for package in batch], dtype=torch.float32)
            loss: Any = torch.nn.functional.binary_cross_entropy_with_logits(
                forward(model, tokenizer, batch), truth, pos_weight=weight
            )
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            if step % 50 == 0:
                print(f"epoch {epoch}, step {step}: loss {loss.item():.4f}", flush=True)
        if epoch == 1:
            save(options.out / "debtags-validation-epoch1.npz", model, tokenizer, validation)
    save(options.out / "debtags-validation.npz", model, tokenizer, validation)
    save(options.out / "debtags-test.npz", model, tokenizer, test)
    sample = sorted(rng.sample(train, TRAIN_SAMPLE), key=lambda package: package.name)
    save(options.out / "debtags-train.npz", model, tokenizer, sample)


if __name__ == "__main__":
    main()
