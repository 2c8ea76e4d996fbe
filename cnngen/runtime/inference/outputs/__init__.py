"""What prediction draws and writes."""
