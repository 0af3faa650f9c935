"""The tasks of models that read a whole text at once: classifiers, rerankers, taggers and embedders."""
