"""The Gymnasium faces that every world shares."""
