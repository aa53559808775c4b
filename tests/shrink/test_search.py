import pytest

from tests.support.model_builder import ModelBuilder, chain
from tests.support.paths import CORPUS, MODELS, needs_shared
from tests.support.random_layers import random_model
from tests.support.random_networks import Network, random_network
from tests.support.shrinking import kinds, minimum, shrunk
from tflm_lint.model.interface import interface_of
from tflm_lint.model.reader import read_model
from tflm_lint.runtime.settings import Runtime
from tflm_lint.runtime.simulate import simulate
from tflm_lint.shrink.work import model_macs
from tflm_lint.vocabulary import KERNEL_LIBRARIES


@pytest.mark.parametrize("seed", range(3, 15))
def test_a_random_network_keeps_every_promise(seed, outputs_of):
    model, kernels = random_network(seed).read(), KERNEL_LIBRARIES[seed % 6]
    percent = (20, 1000, 0)[seed // 5]
    result = shrunk(model, kernels, percent).best.model
    simulation = simulate(result, Runtime(kernels))
    assert not simulation.faults
    assert simulation.allocation.minimum <= minimum(model, kernels)
    assert 100 * model_macs(result) <= (100 + percent) * model_macs(model)
    assert interface_of(result) == interface_of(model)
    assert outputs_of(result.data) == outputs_of(model.data)


@pytest.mark.parametrize("family", ["graph", "control_flow", "lstm", "svdf", "variables"])
def test_other_graphs_gain_no_fault_and_no_byte(family):
    for seed in range(6):
        model = random_model(family, seed).read()
        before, result = simulate(model, Runtime()), shrunk(model, "reference").best.model
        after = simulate(result, Runtime())
        assert {each.cause for each in after.faults} <= {each.cause for each in before.faults}
        assert after.allocation.minimum <= before.allocation.minimum


@needs_shared
@pytest.mark.parametrize(
    ("name", "at_most"),
    [
        ("mltk_rock_paper_scissors_int8", 38_000),
        ("mlonmcu_cifar10", 45_000),
        ("mlonmcu_micro_kws_int8", 19_500),
        ("mlonmcu_magic_wand_f32", 8_000),
        ("mlperf_vww_f32", 130_000),
        ("mlperf_vww_int8", 64_000),
        ("tflm_person_detect", 59_000),
        ("mlperf_resnet_int8", 38_000),
        ("mcunet_vww_int8", 139_000),
    ],
)
def test_public_models_shrink_as_far_as_they_did(name, at_most):
    model = read_model((CORPUS / "public" / f"{name}.tflite").read_bytes())
    assert shrunk(model, percent=1000).best.minimum <= at_most


def test_the_result_is_the_same_every_time():
    model = read_model((MODELS / "net_1_10_int8.tflite").read_bytes())
    assert shrunk(model).best.model.data == shrunk(model).best.model.data


def test_a_residual_block_runs_in_bands_at_no_extra_work(outputs_of):
    network = Network(0, "INT8")
    skip = network.conv(network.map((1, 48, 48, 1)), 16)
    added = network.apply("ADD", network.conv(network.conv(skip, 16), 16), skip.index)
    network.pool(added, size=(4, 4), stride=4)
    model = network.read()
    result = shrunk(model, percent=0).best
    assert result.minimum < minimum(model) / 2
    assert model_macs(result.model) == model_macs(model)
    assert outputs_of(result.model.data) == outputs_of(model.data)


def test_groups_of_channels_cut_the_scratch_that_holds_the_weights(outputs_of):
    network = Network(0, "INT8")
    network.conv(network.conv(network.map((1, 6, 6, 32)), 68), 16, (1, 1))
    model = network.read()
    result = shrunk(model, "esp-nn-s3")
    assert "channels" in kinds(result)
    assert result.best.minimum < minimum(model, "esp-nn-s3") / 2
    assert model_macs(result.best.model) == model_macs(model)
    assert outputs_of(result.best.model.data) == outputs_of(model.data)
    assert "channels" not in kinds(shrunk(model, "cmsis-nn-dsp"))


def test_a_better_order_is_taken():
    model = ModelBuilder()
    source, wide = model.tensor((1, 4)), [model.tensor((1, 1000)) for _ in range(2)]
    narrow = [model.tensor((1, 4)) for _ in range(2)]
    for each in wide:
        model.op("FULLY_CONNECTED", [source, model.constant((1000, 4)), -1], [each])
    for each, result in zip(wide, narrow, strict=True):
        model.op("FULLY_CONNECTED", [each, model.constant((4, 1000)), -1], [result])
    result = shrunk(model.read())
    assert "order" in kinds(result)
    assert result.best.allocation.head < 4100


def test_element_wise_operators_work_in_place():
    model = ModelBuilder()
    tensors = [model.tensor((1, 4)), *(model.tensor((1, 1000)) for _ in range(3))]
    model.op("FULLY_CONNECTED", [tensors[0], model.constant((1000, 4)), -1], [tensors[1]])
    model.op("RELU", [tensors[1]], [tensors[2]])
    model.op("TANH", [tensors[2]], [tensors[3]])
    assert shrunk(model.read()).best.allocation.head == 4000 + 16


def overwriters_of_the_input(result):
    (name,) = (each.name for each in interface_of(result.model)[0])
    buffers = result.allocation.layout.buffers
    (own,) = (each for each in buffers if each.name == name)
    return [
        each
        for each in buffers
        if each is not own and own.offset - each.size < each.offset < own.offset + own.size
    ]


def test_an_input_that_outlasts_an_inference_still_does():
    network = Network(0, "INT8")
    source = network.map((1, 32, 32, 4))
    network.apply("ADD", network.conv(network.conv(source, 32), 4), source.index)
    result = shrunk(network.read())
    assert "bands" in kinds(result)
    assert not overwriters_of_the_input(result.best)


def test_no_operator_works_in_place_on_an_input():
    result = shrunk(chain("RELU", shape=(1, 4096)).read()).best
    assert result.allocation.head == 2 * 4 * 4096


def test_what_tflm_does_not_read_is_dropped():
    model = chain("RELU", "TANH")
    model.op("ADD", [2, model.constant((1, 16))], [model.tensor((1, 16))])
    model.op("MUL", [4, model.constant((1, 16))], [model.tensor((1, 16))])
    model.tensor((1, 500))
    model.metadata = {"CONVERSION_METADATA": b"x" * 80, "SL_PARAMSv1": b"read by the SDK"}
    result = shrunk(model.read()).best.model
    assert [each.name for each in result.subgraphs[0].tensors] == ["t0", "", "", "", "", "t6"]
    assert set(result.metadata) - {"OfflineMemoryAllocation"} == {"SL_PARAMSv1"}
