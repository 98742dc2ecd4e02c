"""Refuse what no package could hold, before the conversion starts."""

from convpipe import FlowContext, Model, flow
from convpipe_serving import limits


@flow("package.admit", internal=True)
def admit(
    ctx: FlowContext, model: Model, servers: list[limits.Server], to: list[str] | None = None
) -> Model:
    """Give a source back, unless a server could not take it once it is converted `to` these."""
    limits.demand_plain_model(model)
    for server in servers:
        for kind in to or ():
            limits.demand_tensors(server, kind, model.signature)
    return model
