"""Example study files, installed as ``spdoe._designs`` and handed out by ``spdoe init``."""
