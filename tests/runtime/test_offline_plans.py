"""Offline plans, and the Ethos-U models that carry them."""

import struct

import pytest

from tests.support.model_builder import ModelBuilder, chain
from tflm_lint.runtime.ethos_u import compiled_for, fast_scratch
from tflm_lint.runtime.settings import Runtime
from tflm_lint.runtime.simulate import simulate


def planned(offsets, operators=("RELU", "TANH"), planner="greedy"):
    """A chain of 64-byte tensors."""
    model = chain(*operators)
    model.offline_plan(offsets)
    return simulate(model.read(), Runtime(planner=planner))


def test_a_plan_may_reuse_memory_and_leave_tensors_to_the_planner():
    simulation = planned([128, -1, 128])
    assert not simulation.faults
    assert [buffer.offset for buffer in simulation.allocation.layout.buffers] == [128, 0, 128]


@pytest.mark.parametrize(
    ("offsets", "cause", "allocates"),
    [
        ([0, 64], "for 2 tensors, not 3", False),
        ([0, -64, 0], "negative offset", False),
        ([0, 64, 112], "t1 and t2 overlap", True),
    ],
)
def test_a_wrong_plan_is_invalid(offsets, cause, allocates):
    simulation = planned(offsets)
    (fault,) = simulation.faults
    assert fault.kind == "invalid-model"
    assert cause in fault.cause
    assert simulation.allocates == allocates


@pytest.mark.parametrize("plan", [b"\1\0", struct.pack("<4i", 1, 0, 2, 0)])
def test_a_plan_that_is_cut_short_is_invalid(plan):
    model = chain("RELU")
    model.metadata["OfflineMemoryAllocation"] = plan
    assert "cut short" in simulate(model.read(), Runtime()).faults[0].cause


def test_a_reshape_may_work_in_place():
    assert not planned([0, 0, 64], ("RESHAPE", "RELU")).faults


def is_valid(model, offsets):
    """`offsets` places some tensors, by index."""
    model.offline_plan([offsets.get(index, -1) for index in range(len(model.tensors))])
    causes = [fault.cause for fault in simulate(model.read(), Runtime()).faults]
    assert all("overlap while both are live" in cause for cause in causes)
    return not causes


@pytest.mark.parametrize(
    ("name", "shift", "valid"),
    [
        ("RELU", 0, True),
        ("RELU", 16, False),
        ("RELU", -16, False),
        ("RESHAPE", -16, True),
        ("RESHAPE", 16, False),
        ("SOFTMAX", 0, False),
        ("L2_NORMALIZATION", 0, False),
    ],
)
def test_an_output_may_lie_on_its_input_only_as_the_kernel_allows(name, shift, valid):
    assert is_valid(chain(name), {0: 64, 1: 64 + shift}) == valid


def test_an_input_that_is_read_later_may_not_be_overwritten():
    model = chain("RELU")
    model.op("ADD", [0, 1], [model.tensor((1, 16))])
    assert not is_valid(model, {0: 0, 1: 0, 2: 64})
    assert is_valid(model, {0: 0, 1: 64, 2: 0})


def test_an_output_of_the_model_may_not_be_overwritten():
    model = chain("RELU", "TANH")
    model.outputs = [1, 2]
    assert not is_valid(model, {0: 0, 1: 64, 2: 64})


def test_a_broadcast_input_may_not_be_overwritten():
    model = ModelBuilder()
    full, row, result = model.tensor((4, 4)), model.tensor((1, 4)), model.tensor((4, 4))
    model.op("MUL", [full, row], [result])
    assert is_valid(model, {full: 0, row: 64, result: 0})
    assert not is_valid(model, {full: 64, row: 0, result: 0})


def test_writing_over_a_view_destroys_its_live_source():
    model = chain("RESHAPE", "RELU")
    model.op("ADD", [0, 2], [model.tensor((1, 16))])
    assert is_valid(model, {0: 0, 1: 0, 2: 64, 3: 0})
    assert not is_valid(model, {0: 0, 1: 0, 2: 0, 3: 64})


@pytest.mark.parametrize(
    ("begin", "size", "offset", "valid"),
    [
        ((1, 0), (2, -1), 32, True),
        ((1, 0), (2, -1), 0, False),
        ((1, 0), (2, 4), 32, False),  # half of each row, which is not one piece
        ((1, 4), (1, 4), 48, True),
    ],
)
@pytest.mark.parametrize("strided", [False, True])
def test_a_slice_is_a_view_where_it_lies_on_what_it_copies(begin, size, offset, valid, strided):
    model = ModelBuilder()
    shape = (size[0], size[1] % 9)
    whole, part = model.tensor((4, 8)), model.tensor(shape)
    if strided:
        end = model.ints(*map(sum, zip(begin, shape, strict=True)))
        model.op("STRIDED_SLICE", [whole, model.ints(*begin), end, model.ints(1, 1)], [part])
    else:
        model.op("SLICE", [whole, model.ints(*begin), model.ints(*size)], [part])
    model.outputs = [whole, part]
    assert is_valid(model, {whole: 0, part: offset}) == valid


@pytest.mark.parametrize(
    ("axis", "offsets", "valid"),
    [(0, (0, 32), True), (0, (128, 32), True), (0, (32, 0), False), (1, (0, 32), False)],
)
@pytest.mark.parametrize("name", ["CONCATENATION", "SPLIT"])
def test_parts_are_views_in_their_own_places_along_the_leading_axis(name, axis, offsets, valid):
    model = ModelBuilder()
    parts = [model.tensor((2, 4)) for _ in range(2)]
    whole = model.tensor((2, 8) if axis else (4, 4))
    if name == "SPLIT":
        model.op(name, [model.ints(axis), whole], parts, num_splits=2)
    else:
        model.op(name, parts, [whole], axis=axis)
    assert is_valid(model, {whole: 0, **dict(zip(parts, offsets, strict=True))}) == valid


@pytest.mark.parametrize(("offset", "valid"), [(0, False), (64, False), (80, True), (96, True)])
def test_pad_may_start_far_enough_below_its_input(offset, valid):
    model = ModelBuilder()
    source, result = model.tensor((1, 4, 2, 2)), model.tensor((1, 8, 2, 2))
    model.op("PAD", [source, model.constant((4, 2), "INT32", [0, 0, 4, 0, 0, 0, 0, 0])], [result])
    assert is_valid(model, {source: offset, result: 0}) == valid


@pytest.mark.parametrize(("offset", "valid"), [(0, False), (32, False), (48, True)])
def test_dequantize_may_end_where_its_input_ends(offset, valid):
    model = ModelBuilder()
    model.op("DEQUANTIZE", [model.tensor((1, 16), "INT8")], [model.tensor((1, 16))])
    assert is_valid(model, {0: offset, 1: 0}) == valid


def test_bytes_that_buffers_share_count_once_at_the_peak():
    model = chain("RESHAPE", shape=(1, 64))
    model.op("CONCATENATION", [1, model.tensor((1, 4))], [model.tensor((1, 68))], axis=1)
    model.offline_plan([0, 0, 256, 0])
    layout = simulate(model.read(), Runtime()).allocation.layout
    assert layout.steps[layout.peak_step] == "0 RESHAPE"
    assert {part.name: part.size for part in layout.parts}["activations"] == 272


def test_the_linear_planner_refuses_a_plan():
    assert "linear planner refuses" in planned([0, 64, 0], planner="linear").faults[0].cause


def vela_model(configuration=0x3008, fast_size=4096, stream=None):
    """As Vela lays one out: its input, output and states all lie within the scratch tensor."""
    model = ModelBuilder()
    stream = stream or struct.pack("<4sII", b"COP1", 0x100001, configuration)
    inputs = [
        model.constant((len(stream),), "UINT8", stream),
        model.constant((16,), "UINT8"),
        model.tensor((4096,), "UINT8"),
        model.tensor((fast_size,), "UINT8"),
        model.tensor((1, 1024), "INT8"),
    ]
    states = [model.tensor((1, 20), "INT16", is_variable=True) for _ in range(2)]
    model.op("ethos-u", inputs, [*states, model.tensor((1, 10), "INT8")], custom=b"\1\4\1")
    model.inputs = inputs[4:5]
    model.offline_plan([-1, -1] + [0] * 6)
    return model.read()


def test_the_npu_overlaps_its_tensors_by_design():
    simulation = simulate(vela_model(), Runtime("cmsis-nn-mve"))
    assert not simulation.faults
    assert simulation.allocation.head == 4096 + 64 + 32
    assert simulation.allocation.tensors_alone == 4096


@pytest.mark.parametrize(
    ("configuration", "name"),
    [
        (0x00001006, "ethos-u55-64"),
        (0x10006009, "ethos-u65-512"),
        (0x2000000A, "ethos-u85-1024"),
        (0xF0000008, None),
    ],
)
def test_the_command_stream_names_the_accelerator(configuration, name):
    assert compiled_for(vela_model(configuration)) == name


# The head of a command stream from `vela --cop-format COP2`, version 5.2.
COP2_HEADER = bytes.fromhex("434f5032 01000000 cc020000 00000000")
COP2_ENTRY = bytes.fromhex("01000000 c4020000 24000000 5645554d 01000000 14000000 18010020")


@pytest.mark.parametrize(
    ("stream", "name"),
    [
        (COP2_HEADER + COP2_ENTRY, "ethos-u85-256"),
        (COP2_HEADER + struct.pack("<II4x", 7, 3) + COP2_ENTRY, "ethos-u85-256"),
        (COP2_HEADER + COP2_ENTRY[:-1], None),
        (COP2_HEADER + bytes(64), None),
    ],
)
def test_the_second_format_names_it_too(stream, name):
    assert compiled_for(vela_model(stream=stream)) == name


def test_only_a_fast_scratch_tensor_of_its_own_size_needs_other_memory():
    assert fast_scratch(vela_model(fast_size=12288)) == (12288, True)
    assert fast_scratch(vela_model()) == (4096, False)


def test_a_model_without_an_npu_asks_for_none():
    model = chain("RELU").read()
    assert (compiled_for(model), fast_scratch(model).size) == (None, 0)
