"""A slip in a declaration or a call gives a short error that names it."""

import pytest

from harness import INCLUDES, execute

COMPILERS = ["gcc -xc -std=c99", "g++ -xc++ -std=c++14", "clang -xc -std=c99", "clang++ -xc++ -std=c++14"]
SIX_STRINGS = "".join(f", (hookline_str, s{n})" for n in range(6))

# The preprocessor finds these, so each gives one error and few notes.
IN_THE_TEXT = {
    "HOOKLINE_HOOK(a, b, (int n));": "the field (int n) needs a comma and a name after its type",
    "HOOKLINE_SPAN(a, b, (int, m), (const char* n));": "the field (const char* n) needs a comma",
    "HOOKLINE_HOOK(a, b, (int n, int m));": "the field (int n, int m) must be one type and then one name",
    "HOOKLINE_HOOK(a, b, (n, int));": "the field (n, int) must be one type and then one name",
    "HOOKLINE_HOOK(a, b, (int, m) (int, n));": "a comma is missing in `(int, m) (int, n)`",
    "HOOKLINE_HOOK(a, b, hot (int, n));": "a comma is missing in `hot (int, n)`",
    "HOOKLINE_HOOK(a, b, (int, n) hot);": "a comma is missing in `(int, n) hot`",
    "HOOKLINE_HOOK(a, b, (int, n label));": "a comma is missing in `(int, n label)`",
    "HOOKLINE_HOOK(a, b, warm);": "`warm` is neither a flag of a hook (hot, reversed or async) nor a field",
    "HOOKLINE_HOOK(a, b, int n);": "`int n` is neither a flag",
    "HOOKLINE_HOOK(a, b, (int, n, lable));": "the field (int, n, lable) has an unknown flag",
    "HOOKLINE_SPAN(a, b, (int, n, at_end label));": "the field (int, n, at_end label) has an unknown flag",
    "HOOKLINE_HOOK(a, b, (pair<int, int>, p));": "A type with a comma in it needs an alias",
    "HOOKLINE_HOOK(a, b, async);": "only a span can be async",
    "HOOKLINE_HOOK(a, b, (int, n, at_end));": "only a span has an end",
    "HOOKLINE_HOOK(a_b, (int, n));": "starts with two bare words",
    "HOOKLINE_HOOK(a, b" + "".join(f", (int, f{n})" for n in range(30)) + ");": "at most 12 arguments",
    "void f(void) { HOOKLINE_END(span); }": "HOOKLINE_END takes the span, and then the token",
}

# The compiler finds these, or adds a remark of its own.
IN_THE_MEANING = {
    "HOOKLINE_HOOK(a, b, (long double, n));": "the field n must be an integer, an enum, bool, float",
    "struct s { int a; }; HOOKLINE_HOOK(a, b, (struct s, n));": "the field n must be an integer",
    "HOOKLINE_HOOK(a, b, (int, n, label, no_label));": "the field n is flagged both label and no_label",
    "HOOKLINE_HOOK(a, b, (hookline_level, n, label));": "the field n is a level, which is measured and cannot be a label",
    f"HOOKLINE_HOOK(a, b, (int, n){SIX_STRINGS});": "at most 12 arguments",
    f"HOOKLINE_SPAN(a, b, async{SIX_STRINGS});": "an async span needs one of",
    "HOOKLINE_SPAN(a, b, async" + SIX_STRINGS.replace(")", ", at_end)") + ");": "an async span needs one of",
    "HOOKLINE_HOOK(a, b (int, n));": "starts with two bare words",
    'HOOKLINE_HOOK("a", "b", (int, n));': "starts with two bare words",
    "void f(void) { HOOKLINE_FIRE(the_span); }": "HOOKLINE_FIRE is for events",
    "void f(void) { HOOKLINE_BEGIN(the_event, 1); }": "only a span begins and ends",
    "void f(void) { HOOKLINE_FIRE(the_event); }": "argument",
}


def errors_of(compiler, text):
    source = f"#include <hookline/hook.h>\nHOOKLINE_HOOK(the, event, (int, n));\nHOOKLINE_SPAN(the, span);\n{text}\n"
    lines = execute(*compiler.split(), *INCLUDES, "-fsyntax-only", "-", input=source, status=1).stderr.splitlines()
    return [line for line in lines if "error: " in line], len(lines)


@pytest.mark.parametrize("compiler", COMPILERS[:3])
@pytest.mark.parametrize("slips, most_errors, most_lines", [(IN_THE_TEXT, 1, 35), (IN_THE_MEANING, 3, 90)], ids=["text", "meaning"])
def test_a_slip_gives_a_short_error_that_names_it(compiler, slips, most_errors, most_lines):
    for text, message in slips.items():
        errors, lines = errors_of(compiler, text)
        assert message in " ".join(errors[:2]), text
        assert len(errors) <= most_errors and lines <= most_lines, text


@pytest.mark.parametrize("compiler", COMPILERS)
def test_what_only_looks_like_a_slip_compiles(compiler):
    source = f"""#include <hookline/hook.h>
      HOOKLINE_HOOK(a, flags_as_names, (int, label), (int, result), (bool, at_end), (int, hot), );
      HOOKLINE_SPAN(a, three_flags, (int, n, label, result, at_end), reversed, hot);
      HOOKLINE_SPAN(a, full{SIX_STRINGS});
      HOOKLINE_HOOK(a, gauge, (hookline_level, level, no_label));"""
    execute(*compiler.split(), *INCLUDES, "-pedantic", "-Werror", "-fsyntax-only", "-", input=source)
