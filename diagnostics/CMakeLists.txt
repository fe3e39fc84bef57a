headrace_layer(headrace_diagnostics
  src/checkup.cpp
  src/decoding_rates.cpp
  src/findings.cpp
  src/folder_rates.cpp
  src/link_rates.cpp
  src/memory_rate.cpp
  src/pcie.cpp
  src/printing/checkup.cpp
  src/printing/scaling.cpp
  src/printing/scaling_plot.cpp
  src/projection.cpp
  src/scaling.cpp)
# It measures the scheduler's own routes, staging and scratch files, and the codecs, which no user reaches.
target_include_directories(headrace_diagnostics PRIVATE ${PROJECT_SOURCE_DIR}/scheduler/src ${PROJECT_SOURCE_DIR}/io/src)
target_link_libraries(headrace_diagnostics PUBLIC headrace_scheduler PRIVATE headrace_io $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
