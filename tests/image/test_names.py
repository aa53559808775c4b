import pytest

from tflm_lint.image.names import demangle, qualified_name, short_name


@pytest.mark.parametrize(
    ("name", "qualified"),
    [
        ("_ZN12_GLOBAL__N_112tensor_arenaE", "tensor_arena"),
        ("_ZL12tensor_arena.lto_priv.0", "tensor_arena"),
        ("_ZZ5setupvE12tensor_arena_0", "setup::tensor_arena"),
        ("_ZZNK3App3RunEvE5arena", "App::Run::arena"),
        ("tensor_arena.0", "tensor_arena"),
        ("tensor_arena$1234", "tensor_arena"),
        ("main.tensor_arena", "main::tensor_arena"),
        ("helper.constprop.0.isra.0", "helper"),
        ("_ZNK3App3GetIiEEvT_", "App::Get"),
        ("_ZN3ApplsEi", "App::operator<<"),
        ("_ZN3AppD1Ev", "App::~App"),
        ("tflite::Resolver<5u>::FindOp(char const*) const", "tflite::Resolver::FindOp"),
        ("_ZN12_GLOBAL__N_13LogEPKcz$constprop$0", "Log"),
        ("_ZN3app3ops3AddIsEENSt9enable_ifIXsrNS_5smallIT_EE5valueEvE4typeEi", "app::ops::Add"),
        ("_Zinvalid", "_Zinvalid"),
        ("_ZN3app9cut", "_ZN3app9cut"),
    ],
)
def test_names_come_back_as_the_source_spells_them(name, qualified):
    assert qualified_name(name) == qualified
    assert short_name(name) == qualified.rpartition("::")[2]


def test_the_type_of_a_conversion_is_part_of_its_name():
    assert short_name("_ZN3AppcvN3kws5ModelEEv") == "operator kws::Model"


def test_demangling_keeps_the_parameters():
    assert demangle("_Z3RunPKhj.part.0") == "Run(unsigned char const*, unsigned int)"


def test_what_the_compiler_makes_for_an_object_is_not_that_object():
    assert short_name("_ZGVZ5setupvE5arena") == "guard variable for setup::arena"
