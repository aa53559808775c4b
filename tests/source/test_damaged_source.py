"""Whatever the source has become, the answer is an edit or a reason, and never a crash."""

import re
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.editing import Sources
from tflm_lint.source.cpp.declarations import declarations_in
from tflm_lint.source.edits import qualifiers
from tflm_lint.source.edits.arena import ArenaSource
from tflm_lint.source.edits.patch import NoEditError
from tflm_lint.source.edits.resolver import choose_resolver, resolvers
from tflm_lint.source.edits.stacks import resize_task
from tflm_lint.source.interpreters import constructions, local_interpreters
from tflm_lint.source.tensor_access import accesses_in

SOURCE = """#define KB 1024
constexpr int kSize = (4 + 2) * KB;
alignas(8) uint8_t arena[kSize] ATTR;
using Ops = tflite::MicroMutableOpResolver<1>;
K_THREAD_STACK_DEFINE(area, 2048);
void Fill(Ops& r) { if (r.AddConv2D()) { Log("no"); } }
void Run(void* p) {
  Ops ops; Fill(ops);
  auto* heap = new uint8_t[6144];
  tflite::MicroInterpreter a(model, ops, arena, sizeof(arena)), b{model, ops, heap, 6144};
  a.input(0)->data.f[0] = GetTensorData<float>(a.output(0))[0];
}
int main() { Start(Run, area, 2048); }
"""
TOKENS = re.findall(r"\w+|\s+|.", SOURCE)
CHANGES = st.tuples(
    st.integers(0, len(TOKENS) - 1),
    st.sampled_from(["", "", "\n#if A\n", "/*", "\xff", "0", *TOKENS]),
)


def attempts(sources):
    project, constants, files = sources.project, sources.constants, sources.files
    arenas, calls = ArenaSource(constants, files), constructions(project, files)
    list(accesses_in(project, files[0], files))
    for variable in (*declarations_in(files[0], "arena"), *local_interpreters(calls)):
        yield lambda v=variable: arenas.resized(arenas.named(v, 6144, False), 6144, 2048)
        yield lambda v=variable: qualifiers.aligned(project, v)
        yield lambda v=variable: qualifiers.made_const(project, v)
        yield lambda v=variable: qualifiers.made_static(constants, v)
    yield lambda: arenas.resized(arenas.unnamed(6144, True), 6144, 9216)
    yield lambda: resize_task(constants, files, "Run", (2048, 4096), 1, True)

    def resolver():
        return choose_resolver(constants, resolvers(project, calls), files, None)

    yield lambda: resolver().with_operator("MEAN", "AddMean")
    yield lambda: resolver().enlarged(None, 1)


@settings(max_examples=60, deadline=None)
@given(st.lists(CHANGES, max_size=5))
def test_each_edit_is_refused_or_lies_within_the_file(tmp_path_factory, changes):
    text = "".join(dict(changes).get(index, token) for index, token in enumerate(TOKENS))
    for attempt in attempts(Sources(tmp_path_factory.mktemp("source"), text)):
        with suppress(NoEditError):
            patch = attempt()
            spans = [each.span for each in patch.replacements] if patch else []
            assert all(0 <= span.start <= span.end <= len(text) for span in spans)


def test_an_expression_that_is_nested_too_deeply_is_refused(tmp_path):
    deep = SOURCE.replace("(4 + 2)", "(" * 3000 + "6" + ")" * 3000)
    sources = Sources(tmp_path, deep)
    assert sources.constants.values(sources.variable("arena").dimension) == set()
