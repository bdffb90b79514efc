"""Results as files. docs/saving.md describes the format."""
