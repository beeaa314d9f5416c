"""A user's own module: how it is called, copied, traced and mended. Nothing here is about graph learning."""
