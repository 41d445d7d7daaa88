"""Report pages and styles, installed as ``spdoe._templates``."""
