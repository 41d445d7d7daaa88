"""The study files that `spdoe init` writes."""
