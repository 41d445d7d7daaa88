"""From a result to its findings, and from those to HTML, PDF and JSON."""
