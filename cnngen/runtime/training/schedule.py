"""The parts of the learning rate schedules that torch does not have."""

SHORT_RUN = 30  # epochs
WARM_UP = 0.1  # of the run


def default_step_size(epochs: int) -> int:
    """30% of the run. A short run drops its rate once, after 80%, since early drops cost it points."""
    return (epochs * (8 if epochs < SHORT_RUN else 3) + 5) // 10


def warm_up_and_decay(done: float) -> float:
    """The factor of the rate once this share of the run is done. It rises to 1, then falls linearly to 0."""
    return min(0.01 + done / WARM_UP, (1 - done) / (1 - WARM_UP), 1.0)
