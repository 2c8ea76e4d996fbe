"""The targets, the loss and the metrics of a task."""
