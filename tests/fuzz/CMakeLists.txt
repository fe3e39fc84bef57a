# Other builds only list these sources, for clang-tidy.
foreach(target codecs device_codecs expressions journal names npy series tiff zarr)
  add_executable(fuzz_${target} EXCLUDE_FROM_ALL)
  headrace_sources(fuzz_${target} entry.cpp ${target}.cpp)
  target_include_directories(fuzz_${target} PRIVATE
    .. ${PROJECT_SOURCE_DIR}/io/src ${PROJECT_SOURCE_DIR}/scheduler/src)
  target_link_libraries(fuzz_${target} PRIVATE headrace::headrace PkgConfig::headrace_codecs)
  target_link_options(fuzz_${target} PRIVATE -fsanitize=fuzzer)
endforeach()
