"""Captions, and small tokenizers that need no download."""

import io

import sentencepiece
import tokenizers

from support import encoded, picture, served_batches, valid_fields, write_tfrecord

LONG = "a red bus waits beside the old market while two dogs watch " * 12
CAPTIONS = [
    "a red bus",
    "Two DOGS, and The Old Market!",
    "Crème brûlée à l'École, Straße, cafe\u0301",
    "dogs 🐕🐕 and a family 👩\u200d👩\u200d👧",
    "東京の市場",
    "  two   dogs\tand\na bus ",
    "",
    " ",
    "007",
    LONG,
]


def clip_like():
    """CLIP's special tokens around a byte-level BPE, with no token for padding."""
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(CAPTIONS, 300, show_progress=False, special_tokens=["!!", "<s>", "</s>"])
    tokenizer.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 1))
    return tokenizers.Tokenizer.from_str(tokenizer.to_str())


def sentencepiece_model(**options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CAPTIONS),
        model_writer=model,
        vocab_size=70,
        hard_vocab_limit=False,
        minloglevel=2,
        num_threads=1,
        **options,
    )
    return model.getvalue()


def records(directory, texts=CAPTIONS):
    examples = [{"txt": text.encode() if isinstance(text, str) else text} for text in texts]
    return {"format": "tfrecord", "path": str(write_tfrecord(directory / "texts", examples))}


def tokenizing(source, **steps):
    """A field for each set of arguments."""
    fields = {name: {"from": "txt", "transforms": [{"tokenize": step}]} for name, step in steps.items()}
    return {"source": source, "batch_size": 4, "fields": fields}


def served(recipe):
    return valid_fields(served_batches(recipe))


def photo_members(sizes):
    for i, size in enumerate(sizes):
        extension, file_format = ("png", "PNG") if i % 2 else ("jpg", "JPEG")
        yield f"{i:02}.{extension}", encoded(picture(i, *size), file_format)
        yield f"{i:02}.txt", CAPTIONS[i].encode()
