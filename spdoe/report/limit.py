"""Something that limits belief in a result."""

from dataclasses import dataclass

from spdoe.report.blocks import Block, Heading, Paragraph


@dataclass(frozen=True)
class Limit:
    kind: str
    lead: str
    text: str

    def as_dict(self) -> dict[str, str]:
        return {"kind": self.kind, "text": f"{self.lead} {self.text}"}


def as_blocks(limits: list[Limit], heading: str = "What limits belief") -> list[Block]:
    paragraphs = [Paragraph(limit.text, limit.lead, "limit") for limit in limits]
    return [Heading(heading), *paragraphs] if limits else []


def notes(limits: list[Limit]) -> list[str]:
    """Return a line for each. Doubts about the table were warnings when it was read."""
    return [f"Note: {limit.lead}" for limit in limits if limit.kind != "data"]


def lines_taken(limits: list[Limit]) -> float:
    """Return roughly how many lines of page one they fill."""
    return sum(1.4 + len(limit.lead + limit.text) // 115 for limit in limits)
