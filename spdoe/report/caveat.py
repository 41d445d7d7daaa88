"""Something that limits belief in a result."""

from dataclasses import dataclass

from spdoe.report.blocks import Block, Heading, Paragraph


@dataclass(frozen=True)
class Caveat:
    kind: str
    lead: str
    text: str

    def as_dict(self) -> dict[str, str]:
        return {"kind": self.kind, "text": f"{self.lead} {self.text}"}


def as_blocks(caveats: list[Caveat], heading: str = "What limits belief") -> list[Block]:
    paragraphs = [Paragraph(caveat.text, caveat.lead, "limit") for caveat in caveats]
    return [Heading(heading), *paragraphs] if caveats else []


def notes(caveats: list[Caveat]) -> list[str]:
    """Return a line for each. Doubts about the table were warnings when it was read."""
    return [f"Note: {caveat.lead}" for caveat in caveats if caveat.kind != "data"]


def lines_taken(caveats: list[Caveat]) -> float:
    """Return roughly how many lines of page one they fill."""
    return sum(1.4 + len(caveat.lead + caveat.text) // 115 for caveat in caveats)
