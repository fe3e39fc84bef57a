#pragma once

// HEADRACE_HD marks a function that runs on GPUs and on the CPU.
//
// A kernel template has one body under nvcc and another under a plain C++ compiler. The inline
// namespace HEADRACE_COMPILER gives the two different symbols, so that a program may use both.
#ifdef __CUDACC__
#define HEADRACE_HD __host__ __device__
#define HEADRACE_COMPILER with_cuda
#else
#define HEADRACE_HD
#define HEADRACE_COMPILER without_cuda
#endif

// An array stays in a GPU's registers only while every loop over it is unrolled.
#ifdef __CUDA_ARCH__
#define HEADRACE_UNROLL _Pragma("unroll")
#define HEADRACE_NO_UNROLL _Pragma("unroll 1")
#define HEADRACE_PRAGMA(text) _Pragma(#text)
#define HEADRACE_UNROLL_BY(count) HEADRACE_PRAGMA(unroll count)
#else
#define HEADRACE_UNROLL
#define HEADRACE_NO_UNROLL
#define HEADRACE_UNROLL_BY(count)
#endif

struct CUstream_st;

namespace headrace {

/// `cudaStream_t`, spelled without a CUDA header.
using CudaStream = CUstream_st*;

/// The public parts that the built-in steps are made of. They have a namespace of their own, so
/// that names such as `Grid` do not meet those of a program that says `using namespace headrace`.
namespace toolkit {}

/// Nothing in here is public.
namespace detail {
using namespace toolkit;
}  // namespace detail

}  // namespace headrace
