"""Sets finished runs side by side, without torch."""
