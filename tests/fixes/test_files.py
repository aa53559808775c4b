import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.paths import needs_program
from tflm_lint.fixes.files import join_fixes, unified_diff
from tflm_lint.report import Edit, Fix


def fix(original, *replacements, path="a.cc"):
    def edit(start, end, text):
        lines = (original.count(b"\n", 0, position) + 1 for position in (start, end))
        return Edit(path, next(lines), 1, next(lines), 1, "", (start, end), text, original)

    return Fix(str(replacements), tuple(edit(*each) for each in replacements))


def test_an_edit_that_two_fixes_share_is_made_once():
    text, capacity = b"R<1> r;", (2, 3, b"3")
    [change], _ = join_fixes([fix(text, capacity, (7, 7, add)) for add in (b" A();", b" B();")])
    assert change.after == b"R<3> r; A(); B();"


def test_a_fix_that_contradicts_an_earlier_one_is_left_out_whole():
    first, second = fix(b"a[1];", (2, 3, b"2")), fix(b"a[1];", (0, 0, b"const "), (2, 3, b"3"))
    [change], taken = join_fixes([first, second])
    assert (change.after, taken) == (b"a[2];", [first])


def test_alignment_comes_before_a_keyword():
    fixes = [fix(b"char a[1];", (0, 0, word)) for word in (b"static ", b"alignas(16) ")]
    assert join_fixes(fixes)[0][0].after == b"alignas(16) static char a[1];"


TEXT = st.lists(st.sampled_from([b"\n", b"\n", b"\r\n", b"a", b"\xe9"]), max_size=60).map(b"".join)


@needs_program("git")
@settings(max_examples=40, deadline=None)
@given(TEXT, st.lists(st.tuples(st.integers(0, 60), st.integers(0, 2), TEXT), max_size=4))
def test_git_applies_the_diff_to_the_same_result(tmp_path_factory, text, replacements):
    text, name = b"x" + text, "größe 1.cc"
    spans = [
        (min(at, len(text)), min(at + size, len(text)), new[:6]) for at, size, new in replacements
    ]
    for change in join_fixes(fix(text, (a, b, b"y" + new), path=name) for a, b, new in spans)[0]:
        folder = tmp_path_factory.mktemp("apply")
        (folder / name).write_bytes(text)
        command = ["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn"]
        subprocess.run(command, cwd=folder, input=unified_diff(change), check=True)
        assert (folder / name).read_bytes() == change.after
