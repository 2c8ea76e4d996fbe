"""Types for the scripts' flags."""

import argparse


def fraction(text: str) -> float:
    if not 0 <= (value := float(text)) <= 1:
        raise argparse.ArgumentTypeError(f"{text} should be from 0 to 1")
    return value
