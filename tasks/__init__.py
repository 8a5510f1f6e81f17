"""The YAML tasks, the functions that they name, and the adapter to lmms-eval."""
