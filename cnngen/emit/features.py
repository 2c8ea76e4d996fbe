"""The features of a spec, which decide what its project gets of the runtime. pruning.py says how."""

from ..pinning import data_options
from ..plan import Plan


def features_of(plan: Plan) -> set[str]:
    return {plan.spec.task, plan.data.format.value, *data_options(plan.spec), *plan.spec.output.extras}
