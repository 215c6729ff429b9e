"""One document model and its renderings. Computes nothing and runs no SQL."""
