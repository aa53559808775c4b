import pytest

from tests.support.elf_builder import ALLOC, EXECUTE, FLASH, ElfBuilder
from tflm_lint.linked.api import planner_of
from tflm_lint.linked.tflm import LinkedTflm

CONSTRUCTOR = "_ZN6tflite16MicroInterpreterC1EPKNS_5ModelERKNS_"


def api_of(name):
    builder = ElfBuilder().section(".text", FLASH, bytes(8), ALLOC | EXECUTE)
    return LinkedTflm(builder.symbol(name, FLASH, 8, "function").read())


@pytest.mark.parametrize(
    ("rest", "roles"),
    [
        ("10OpResolverEPhjPNS_13ErrorReporterE", "arena size reporter"),
        ("15MicroOpResolverEPhjPNS_13ErrorReporterEPNS_8ProfilerE", "arena size reporter other"),
        (
            "15MicroOpResolverEPNS_14MicroAllocatorEPNS_13ErrorReporterEPNS_22MicroResourceVariablesE",
            "allocator reporter variables",
        ),
        (
            "15MicroOpResolverEPhjPNS_22MicroResourceVariablesEPNS_22MicroProfilerInterfaceEb",
            "arena size variables other preserve-all",
        ),
    ],
)
def test_each_constructor_since_2020_is_understood(rest, roles):
    (constructor,) = api_of(CONSTRUCTOR + rest).constructors
    assert constructor.roles == ("this", "model", "resolver", *roles.split())


@pytest.mark.parametrize(
    ("name", "makes", "roles"),
    [
        (
            "_ZN6tflite14MicroAllocator6CreateEPhjS1_jNS_17MemoryPlannerTypeE",
            "allocator",
            "arena size second-arena second-size planner-type",
        ),
        ("_ZN6tflite23RecordingMicroAllocator6CreateEPhj", "allocator", "arena size"),
        ("_ZN12tflite_micro26SingleArenaBufferAllocator6CreateEPhj", "memory", "arena size"),
    ],
)
def test_factories_are_understood(name, makes, roles):
    (factory,) = api_of(name).factories
    assert (factory.makes, factory.roles) == (makes, tuple(roles.split()))


def test_a_constructor_that_takes_no_model_is_left_alone():
    assert api_of("_ZN6tflite16MicroInterpreterC1EOS0_").constructors == []


def test_a_copy_whose_parameters_the_compiler_changed_is_left_alone():
    assert (
        api_of(CONSTRUCTOR + "10OpResolverEPhjPNS_13ErrorReporterE.constprop.0").constructors == []
    )


@pytest.mark.parametrize(
    ("arguments", "planner"),
    [
        ({}, "greedy"),
        ({"preserve-all": 1}, "linear"),
        ({"preserve-all": 0xDEAD_BE00}, "greedy"),  # only the byte of a bool on the stack is set
        ({"planner-type": None}, None),
        ({"planner": 0x2000_0000}, None),
    ],
)
def test_the_planner_follows_from_the_arguments(arguments, planner):
    assert planner_of(arguments) == planner
