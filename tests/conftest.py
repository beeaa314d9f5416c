import os

import pytest
import torch
from hypothesis import HealthCheck, settings

import shiftlab as sl

settings.register_profile(
    "quick", max_examples=20, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
os.environ["SHIFTLAB_OFFLINE"] = "1"  # tests never download; a cache or a mirror folder still serves
os.environ.setdefault("OMP_NUM_THREADS", "1")  # test graphs are too small for threads to pay
torch.set_num_threads(1)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(scope="session")
def benchmark_graph():
    """Loads a real graph. Without one the test skips, unless CI has a mirror that should have served it."""

    def load(name):
        try:
            return sl.load(name)
        except sl.GraphUnavailable:
            if os.environ.get("CI") and os.environ.get("SHIFTLAB_MIRROR"):
                raise
            pytest.skip("needs a benchmark graph that is neither in the cache nor in a mirror folder")

    return load


@pytest.fixture
def easy():
    """A small graph that any model can learn."""
    return sl.load(
        "synthetic-words", nodes=150, classes=3, vocabulary=90, words_per_node=8, topicality=0.7, homophily=0.9
    )
