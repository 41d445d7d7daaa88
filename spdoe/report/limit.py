"""Something that limits belief in a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limit:
    kind: str
    lead: str
    text: str

    def as_dict(self) -> dict[str, str]:
        return {"kind": self.kind, "text": f"{self.lead} {self.text}"}
