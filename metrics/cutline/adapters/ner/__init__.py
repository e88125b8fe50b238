"""Run a spaCy pipeline on annotated documents and score its entities, for `cutline ner`."""
