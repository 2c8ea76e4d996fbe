"""What the scripts beside this folder are built from."""
