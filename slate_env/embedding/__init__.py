"""Item embeddings from visits."""
