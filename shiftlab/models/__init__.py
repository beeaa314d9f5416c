"""One small file a method. `registry.py` lists them with their defaults and search spaces."""
