"""Devices, checkpoints and preprocessing, which training and prediction share."""
