"""What prediction prints, draws and writes."""
