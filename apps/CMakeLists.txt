find_package(CLI11 2.1 REQUIRED)

headrace_program(headrace_cli
  cli/axes.cpp
  cli/check_cards.cpp
  cli/command_line.cpp
  cli/commands.cpp
  cli/histogram_printing.cpp
  cli/info.cpp
  cli/interrupt.cpp
  cli/json_values.cpp
  cli/main.cpp
  cli/origin.cpp
  cli/output_file.cpp
  cli/progress_bar.cpp
  cli/result_printing.cpp
  cli/run_job.cpp
  cli/run_study.cpp
  cli/stats_printing.cpp
  cli/steps/ending.cpp
  cli/steps/filtering.cpp
  cli/steps/gathering.cpp
  cli/steps/moving.cpp
  cli/steps/objects.cpp
  cli/steps/pointwise.cpp
  cli/steps/resampling.cpp
  cli/steps/step.cpp
  cli/text.cpp)
set_target_properties(headrace_cli PROPERTIES OUTPUT_NAME headrace)
target_compile_definitions(headrace_cli PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
target_include_directories(headrace_cli PRIVATE cli)
target_link_libraries(headrace_cli PRIVATE CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

add_subdirectory(examples)
