"""What train.py and evaluate.py are built from."""
