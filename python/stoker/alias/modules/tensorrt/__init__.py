"""Stoker, under TensorRT's name. This folder is on the path only if `python -m stoker.alias` has put it there."""

import sys

import stoker

sys.modules[__name__] = stoker
