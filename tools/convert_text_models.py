"""Converts four models of text to LiteRT, and stores the answers that `transformers` gives.

    python tools/convert_text_models.py FOLDER          the hub's models, for check_text.py
    python tools/convert_text_models.py FOLDER --tiny   tiny random ones, also zipped as tests/stored/text_models.zip

It needs an environment of its own, with litert-torch and transformers. A model that is in FOLDER already is kept.
"""

import json
import shutil
import sys
import zipfile
from pathlib import Path
from typing import Any

import litert_torch
import numpy as np
import tokenizers
import torch
import transformers
from huggingface_hub import hf_hub_download

MODELS = {
    "classifier": ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "ForSequenceClassification"),
    "reranker": ("cross-encoder/ms-marco-MiniLM-L6-v2", "ForSequenceClassification"),
    "tagger": ("dslim/bert-base-NER", "ForTokenClassification"),
    "embedder": ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", ""),
}
STORED = Path(__file__).parents[1] / "tests/stored/text_models.zip"
LENGTH, TINY_LENGTH = 128, 48
REVIEW = (
    "I went in expecting to hate it. The trailer was dull, the poster was ugly, and the last two films in the series"
    " were a tedious mess with wooden acting and a plot that made no sense. The cinema was cold, the seats were broken,"
    " and the adverts dragged on for half an hour. My friends had warned me that it was a waste of money, and for the"
    " first ten minutes, which are slow, clumsy and badly lit, I was sure that they were right and nearly walked out."
    " I have rarely been so bored or so annoyed at the start of a film, and I sat there regretting the whole evening. "
    + "Then it turned into a masterpiece. The acting is superb, the story is moving and funny, and the music is"
    " gorgeous. I loved every minute of it, and it is the best film that I have seen in years. " * 5
)
PLOT = "The film was shot in Ohio in the spring and runs for two hours in all. " * 8
NEWS = (
    "Angela Merkel met François Hollande in Paris on Monday, before flying to São Paulo for talks with Petrobras. "
    "The United Nations said that Kofi Annan would travel from Geneva to Nairobi, where the Red Cross has an office. "
) * 6
TEXTS = [
    "A wonderful, moving film. I loved it!",
    "Zoë's café in Zürich was a naïve, dreadful cliché, said Gabriel García Márquez.",
    "Re\u0301sume\u0301 of Beyonce\u0301, who  sang\tin\nMontre\u0301al\u00a0(Canada).",
    "Haruki Murakami lives in 東京, and 我喜欢这部电影。すしが好きです。𠮷野家 한국어",
    "Great 😀😀 trip to London 🇬🇧 with Apple\u2019s Tim Cook 👨\u200d👩\u200d👧 ❤\ufe0f!",
    "ΟΔΥΣΣΕΥΣ sailed to Αθήνα; İstanbul, Straße, \ufb01ne \uff21\uff22\uff23 ½ and Москва.",
    "",
    REVIEW,
    PLOT
    + "It is a wonderful, moving masterpiece. The acting is superb, and I loved every minute. Go and see it!",
    NEWS,
]
QUERY = "Where did Merkel meet François?"


class Outputs(torch.nn.Module):  # type: ignore[misc]
    """The inputs' names are lost, as in most conversions, and their order is not BERT's."""

    def __init__(self, model: Any, names: list[str]):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.names, inputs))).to_tuple()


def tiny(kind: str, name: str, maker: Any) -> tuple[Any, Any]:
    """The classifier has several labels at once, and byte-level BPE, which none of the hub's four has."""
    changes: dict[str, Any] = {}
    if kind == "classifier":
        name = "FacebookAI/roberta-base"
        changes = {"problem_type": "multi_label_classification", "id2label": dict(enumerate("abc"))}
    hubs = transformers.AutoTokenizer.from_pretrained(name)
    trained = hubs.train_new_from_iterator([text.replace("😀", "") for text in TEXTS], 400).backend_tokenizer
    if kind == "embedder":
        trained.normalizer = tokenizers.normalizers.NFKC()  # the hub's table is larger than all four models
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=trained, model_input_names=hubs.model_input_names, **hubs.special_tokens_map
    )
    sizes = {"hidden_size": 12, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.AutoConfig.from_pretrained(
        name, vocab_size=len(tokenizer), max_position_embeddings=64, initializer_range=0.5, **sizes, **changes
    )
    torch.manual_seed(0)
    return maker.from_config(config), tokenizer


def convert(kind: str, folder: Path, is_tiny: bool) -> None:
    name, head = MODELS[kind]
    maker = getattr(transformers, f"AutoModel{head}")
    if is_tiny:
        model, tokenizer = tiny(kind, name, maker)
    else:
        model, tokenizer = maker.from_pretrained(name), transformers.AutoTokenizer.from_pretrained(name)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    if kind == "embedder":
        for file in "modules.json", "1_Pooling/config.json":
            (folder / file).parent.mkdir(exist_ok=True)
            shutil.copyfile(hf_hub_download(name, file), folder / file)
    names = ["attention_mask", "input_ids"]
    if kind in ("reranker", "tagger"):
        names.insert(0, "token_type_ids")
    inputs = tuple(torch.ones(1, TINY_LENGTH if is_tiny else LENGTH, dtype=torch.int32) for _ in names)
    litert_torch.convert(Outputs(model, names).eval(), inputs).export(str(folder / "model.tflite"))


class Reference:
    """A text that is cut goes through a pipeline. For a whole one, the windows are joined as docs/text.md says."""

    def __init__(self, kind: str, folder: Path, length: int):
        self.kind, self.length = kind, length
        self.model = getattr(transformers, f"AutoModel{MODELS[kind][1]}").from_pretrained(folder).eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder, model_max_length=length)

    def pipeline(self, name: str, **options: Any) -> Any:
        return transformers.pipeline(name, model=self.model, tokenizer=self.tokenizer, **options)

    def windows(self, *texts: str, overlap: int | None = None) -> list[Any]:
        """The model's first output for each window of the last text. They are evenly spread, or `overlap` so far."""
        whole = self.tokenizer(*texts, return_token_type_ids=self.kind == "reranker")
        own = [i for i, each in enumerate(whole.sequence_ids()) if each == len(texts) - 1]
        others = sorted({*range(len(whole["input_ids"]))} - {*own})
        room = self.length - len(others)
        if overlap is None:
            starts = np.linspace(0, max(len(own) - room, 0), max(-(-len(own) // room), 1), dtype=int).tolist()
        else:
            starts = [*range(0, max(len(own) - overlap, 1), room - overlap)]
        places = (sorted(others + own[start : start + room]) for start in starts)
        inputs = ({name: torch.tensor([row])[:, each] for name, row in whole.items()} for each in places)
        return [self.model(**each)[0][0] for each in inputs]

    def classifier(self, text: str, truncate: bool, *first: str) -> Any:
        if truncate:
            given = {"text": first[0], "text_pair": text} if first else text
            found = self.pipeline("text-classification", top_k=None, truncation=True)([given])[0]
            return {each["label"]: each["score"] for each in found}
        logits = torch.stack(self.windows(*first, text))
        is_sigmoid = first or self.model.config.problem_type == "multi_label_classification"
        scores = logits.sigmoid().amax(0) if is_sigmoid else logits.mean(0).softmax(0)
        return dict(zip(self.model.config.id2label.values(), scores.tolist()))

    def reranker(self, text: str, truncate: bool) -> Any:
        return self.classifier(text, truncate, QUERY)

    def tagger(self, text: str, truncate: bool) -> Any:
        pipeline = self.pipeline("token-classification", aggregation_strategy="first")
        if truncate:
            found, whole = pipeline(text), self.tokenizer(text)
            if found:  # where the cut falls inside the last entity's word, we give all of that word
                found[-1]["end"] = whole.word_to_chars(whole.char_to_word(found[-1]["end"] - 1)).end
        else:
            overlap = (self.length - 2) // 4
            rows = [logits[1:-1].softmax(1) for logits in self.windows(text, overlap=overlap)]
            scores = rows[0]
            for row in rows[1:]:
                scores = torch.cat([scores[: len(scores) - overlap + overlap // 2], row[overlap // 2 :]])
            whole = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
            how = pipeline._postprocess_params["aggregation_strategy"]
            tokens = pipeline.gather_pre_entities(
                text, whole["input_ids"], scores.numpy(), whole["offset_mapping"], [0] * len(scores), how
            )
            found = (
                [each for each in pipeline.aggregate(tokens, how) if each["entity_group"] != "O"]
                if text
                else []
            )
        return [[x["entity_group"], int(x["start"]), int(x["end"]), float(x["score"])] for x in found]

    def embedder(self, text: str, truncate: bool) -> Any:
        windows = self.windows(text)[: 1 if truncate else None]
        mean = sum(states.mean(0) for states in windows)
        return torch.nn.functional.normalize(mean, dim=0).tolist()


def main(root: Path, is_tiny: bool) -> None:
    for kind in MODELS:
        if not (root / kind / "model.tflite").exists():
            convert(kind, root / kind, is_tiny)
    for kind in MODELS:
        reference = Reference(kind, root / kind, TINY_LENGTH if is_tiny else LENGTH)
        with torch.no_grad():
            cases = [
                {"text": text, "truncate": truncate, "answer": getattr(reference, kind)(text, truncate)}
                | ({"query": QUERY} if kind == "reranker" else {})
                for text in TEXTS
                for truncate in (True, False)
                if text or kind != "reranker"
            ]
        (root / kind / "expected.json").write_text(json.dumps(cases))
    if is_tiny:
        with zipfile.ZipFile(STORED, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted([*root.rglob("*.json"), *root.rglob("*.tflite")]):
                archive.write(file, file.relative_to(root))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--tiny" in sys.argv[2:])
