"""Makes Hugging Face's tokenizer of the files that come with a model, for every task that takes text."""
