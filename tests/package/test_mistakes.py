"""A user's mistakes in kernels, which must not compile against the installed package."""

import re
import shutil
import subprocess

import pytest
from conftest import BUILD, CHECKOUT, run

# Each line is a mistake. One compiler run reports them all, since a run takes seconds.
UNMARKED = """
#include <headrace/iterate.hpp>
#include <headrace/map.hpp>
#include <headrace/reduce.hpp>
#include <headrace/scan.hpp>
#include <headrace/stencil.hpp>
using namespace headrace;
using W = Window<float, 1>;

struct InMap { float operator()(float x) const { return x; } };
struct InIndexed { float operator()(Index, float x) const { return x; } };
struct InTemplate { template <class T> T operator()(T x) const { return x; } };
struct InStencil { float operator()(W u) const { return u(0); } };
struct InIterate { float operator()(W u) const { return u(0); } };
struct InUpdate { auto operator()(W u, W) const { return std::tuple{u(0)}; } };
struct InTabled { float operator()(float, View<const float, 1> t) const { return t(0); } };
struct InLift { float operator()(float x) const { return x; } };
struct InCombine { float operator()(float a, float b) const { return a + b; } };
struct InScan { float operator()(float a, float b) const { return a + b; } };
struct InConversion { InConversion() = default; explicit InConversion(float) {} float x; };
struct InSum { InSum operator+(InSum b) const { return {x + b.x}; } float x; };
struct First { template <class T> HEADRACE_HD T operator()(T a, T) const { return a; } };
struct Wrap { HEADRACE_HD InSum operator()(float x) const { return {x}; } };

void use(const Array<float>& a) {
  map(a, InMap{});
  map_indexed(a, InIndexed{});
  map(a, InTemplate{});
  stencil(a, 1, {}, InStencil{});
  iterate(a, {.steps = 1}, InIterate{});
  iterate(std::tuple{a, a}, {.steps = 1}, update<0>(InUpdate{}));
  map(a, with_table(a, InTabled{}));
  reduce(a, 0.0F, InLift{}, std::plus{});
  reduce(a, 0.0F, InCombine{});
  scan(a, 0, 0.0F, InScan{});
  reduce(a, InConversion{}, First{});
  reduce(a, InSum{}, Wrap{}, std::plus{});
}
"""
# Each is compiled by itself, and its only error has these words.
WRONG_ARGUMENTS = {
    "reduce(a, 0, std::plus{})": "write 0.0 instead of 0",
    "reduce(a, 0.0, [](double x) { return x; })": "combine takes two totals",
    "reduce(std::tuple{a, a}, 0.0, [](float x) { return x; }, std::plus{})": "lift takes one",
    "Array<float> b = map(a, a, [](float x) { return x; })": "one element of each array",
    "map(a, [n = 0](float x) mutable { return x + n++; })": "operator() is const",
    "map(AnyArray(a), [](float x) { return x; })": "give an AnyArray its type",
    "map(a, [](float) { return std::string(); })": "a trivially copyable struct",
    "stencil(a, 1, {}, [](Window<int, 2> u) { return u(0, 0); })": "a Window<T, Rank> of each",
    "map_chunks(a, {}, [](Chunk&, View<float>, View<const float>) {})": "map_chunks: the kernel",
    "map_chunks(a, {}, [](auto&, auto, auto) {})": "with no auto among them",
    "reduce_chunks(a, 0.0, {}, [](Chunk&, View<const float>, int*) {}, std::plus{})": "a pointer",
    'accumulate({a}, "ij->i", {}, [](Chunk&, View<const float>) {})': "of the totals",
    "iterate(std::tuple{a, a}, {}, [](W u, W) { return u(0); })": "one for each of several",
    "iterate(a, {}, update<1>([](W u) { return u(0); }))": "name each field at most once",
    "iterate(a, {}, update_chunks({}, [](Chunk&, View<const float, 1>, View<float, 1>) {}))": (
        "a PitchedView<const T, Rank> of each field"
    ),
    "for_each(chunk, chunk.box(), [](Index) {})": "one std::int64_t for each axis",
}
PRELUDE = """
#include <headrace/accumulate.hpp>
#include <headrace/iterate.hpp>
#include <headrace/map.hpp>
#include <headrace/reduce.hpp>
#include <headrace/stencil.hpp>
using namespace headrace;
using W = Window<float, 1>;
"""


def test_wrong_arguments_get_one_readable_error(prefix, tmp_path):
    (tmp_path / "prelude.hpp").write_text(PRELUDE)
    compiler = ["c++", "-std=c++20", f"-I{prefix}/include"]
    # Precompiled, the headers take no time to read again.
    run(*compiler, "-x", "c++-header", tmp_path / "prelude.hpp")
    for mistake, words in WRONG_ARGUMENTS.items():
        done = subprocess.run(
            [*compiler, "-fsyntax-only", "-include", tmp_path / "prelude.hpp", "-x", "c++", "-"],
            input=f"void use(const Array<float>& a, Chunk& chunk) {{ {mistake}; }}",
            capture_output=True,
            text=True,
            check=False,
        )
        (error,) = re.findall("error: .*", done.stderr)
        assert error.startswith("error: static assertion failed: "), mistake
        assert words in error, mistake


def test_each_mistake_is_a_compile_error_that_names_it(prefix, tmp_path):
    if not (BUILD / "bin/sobel").exists():
        pytest.skip("the package was built without CUDA")
    project = shutil.copytree(CHECKOUT / "tests/package/consumer", tmp_path / "project")
    (project / "unmarked.cu").write_text(UNMARKED)
    settings = ["-DSOURCES=unmarked.cu", "-DMORE_LANGUAGES=CUDA"]
    built = tmp_path / "built"
    run("cmake", "-GNinja", "-S", project, "-B", built, f"-DCMAKE_PREFIX_PATH={prefix}", *settings)
    done = subprocess.run(
        ["ninja", "-C", built, "-k0"], capture_output=True, text=True, check=False
    )

    refused = re.findall(r'error: calling a __\w+__ function\("[^"]*?(In\w+)::', done.stdout)
    assert set(refused) == set(re.findall(r"struct (In\w+)", UNMARKED)), done.stdout
