"""A fitted model on a table, with the faults that are scanned there, and without a whole study."""

import numpy as np

from spdoe.commands.screen.spec import ScreenSpec
from spdoe.evaluation.evaluate import Trial
from spdoe.evaluation.faults import with_faults
from spdoe.execution.runner import Workers
from spdoe.inputs.document import Document
from spdoe.inputs.schema import validate
from spdoe.robustness.faults import aimed, define_fault
from spdoe.robustness.incidents import incidents, read_faults
from spdoe.simulate.streams import Streams
from spdoe.studies.classifier_block import make_models, settled
from spdoe.studies.data_block import open_source
from spdoe.studies.measure_block import measuring_of
from spdoe.studies.setup import Setup

STREAMS = Streams(0, 1)


def reads_everything(rows):
    return np.linspace(0, 1, len(rows))


class Scan:
    def __init__(self, table, model=reads_everything, faults="all", factors=None, **data):
        document = Document(
            {
                "data": {"file": table, "target": "y", **data},
                "classifiers": {"m": {"fitted": model}},
                "factors": factors or {"missing": [0, 0.1]},
            }
        )
        spec = validate(document, ScreenSpec)
        self.setup = Setup(spec, document, Workers(1))
        self.source, models = open_source(self.setup, make_models(self.setup, spec.classifiers))
        self.model = settled(models["m"], spec.classifiers["m"], self.source)
        self.whole = self.source.split({}, (), STREAMS, self.model.inputs.table)
        found = incidents(self.source, range(len(self.source.names)), read_faults(faults))
        self.incidents = {incident.name: incident for incident in found}

    def defined(self, name):
        """Return a factor's fault, or an incident's."""
        if name in self.setup.spec.factors:
            return define_fault(self.setup, name, self.source)
        return aimed(self.incidents[name].kind, self.incidents[name].aim, self.source)

    def split(self, name, level=None, clean=None):
        fault = self.defined(name).fault
        level = self.incidents[name].level if level is None else level
        return with_faults(clean or self.whole, [fault], {fault.name: level}, STREAMS)

    def rows(self, name=None, level=None, clean=None):
        """Return the rows that the model gets under a fault."""
        return self.model.inputs(self.split(name, level, clean) if name else self.whole).test

    def trial(self, values):
        scoring = measuring_of(self.setup, self.source, ["roc_auc"]).scoring
        return Trial(0, self.source, self.model, scoring, values, self.source.faults(values))

    def of(self, column):
        """Return the names of a column's incidents, without that of the column."""
        named = (i.name for i in self.incidents.values() if i.column == column)
        return {name.replace(f" {column}", "", 1) for name in named}
