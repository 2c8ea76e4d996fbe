"""`--script`: the model and its training as one file, on torch and torchvision alone."""
