"""The names that a language model's parts have in its `files`, whichever container they came in."""

SENTENCEPIECE = "TOKENIZER_MODEL"
"""A SentencePiece model, under its name in a .task bundle."""
TOKENIZER = "tokenizer.json"
LLM_METADATA, EXECUTOR_METADATA = "LLM_METADATA", "EXECUTOR_METADATA"
"""LiteRT-LM's protocol buffers, for the prompt's conventions and for the model's state."""
