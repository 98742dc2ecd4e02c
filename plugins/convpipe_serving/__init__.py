"""The folders that model servers load. It imports no framework."""

from convpipe import Stage, hookimpl
from convpipe_serving import admission
from convpipe_serving.ovms import stages as ovms_stages
from convpipe_serving.triton import stages as triton_stages


@hookimpl
def convpipe_stages() -> list[Stage]:
    modules = (admission, triton_stages, ovms_stages)
    return [value for m in modules for value in vars(m).values() if isinstance(value, Stage)]
