"""JUnit XML, from which a pipeline shows what passed."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from spdoe.robustness.requirements import PASSED

SKIPPED = "skipped"
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Case(NamedTuple):
    classifier: str
    name: str
    #: Any status but `PASSED` and `SKIPPED` is a failure of that type.
    status: str
    text: str


def junit_xml(cases: Sequence[Case], title: str) -> str:
    def add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
        texts = {name: _NOT_XML.sub(" ", str(value)) for name, value in attributes.items()}
        return ElementTree.SubElement(parent, tag, texts)

    root = ElementTree.Element("testsuites")
    unmet = sum(case.status not in (PASSED, SKIPPED) for case in cases)
    suite = add(root, "testsuite", name=title, tests=len(cases), failures=unmet, errors=0)
    for classifier, name, status, text in cases:
        case = add(suite, "testcase", classname=classifier, name=name)
        if status in (PASSED, SKIPPED):
            detail = add(case, "system-out" if status == PASSED else "skipped")
        else:
            detail = add(case, "failure", type=status, message=f"{status}: {text}")
        detail.text = _NOT_XML.sub(" ", text)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
