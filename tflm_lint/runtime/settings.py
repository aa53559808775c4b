"""How the modelled runtime was built and set up."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from tflm_lint.runtime.revisions import MODELLED
from tflm_lint.runtime.revisions.dates import Age
from tflm_lint.runtime.revisions.esp_nn import NEWEST, EspNn
from tflm_lint.runtime.revisions.revision import Revision


class CustomOp(NamedTuple):
    """What the user declares of a kernel that is not TFLM's own."""

    persistent: int = 0
    scratch: int = 0


@dataclass(frozen=True)
class Runtime:
    """The build of TFLM that the static model imitates."""

    kernels: str = "reference"
    short_enums: bool = True
    static_memory: bool = True  # TF_LITE_STATIC_MEMORY
    compression: bool | None = None  # USE_TFLM_COMPRESSION; None: if the model needs it
    recording: bool = False  # the allocator is a `RecordingMicroAllocator`
    optimized_for_size: bool = False  # KERNELS_OPTIMIZED_FOR_SIZE
    arm_compiler: bool = False  # armclang, for which CMSIS-NN picks other routines
    planner: str = "greedy"
    custom_ops: Mapping[str, CustomOp] = field(default_factory=dict)
    # The linked `Register_*` functions without that prefix, such as "CONV_2D_INT8". An operator
    # with only type-specific ones accepts only their types. None: every general one is linked.
    registrations: frozenset[str] | None = None
    esp_nn: EspNn = NEWEST
    revision: Revision = MODELLED
    age: Age = field(default_factory=Age)  # of the real runtime, which may not be `revision`
