add_executable(anydnn_cli
  bench.cc explain.cc info.cc main.cc problem_list.cc progress.cc report.cc trial.cc tune.cc
  ${PROJECT_SOURCE_DIR}/src/core/text.cc)  # sizes and times read as in the library, which does not export this
set_target_properties(anydnn_cli PROPERTIES OUTPUT_NAME anydnn)
target_link_libraries(anydnn_cli PRIVATE anydnn_check anydnn_examples CLI11::CLI11 nlohmann_json::nlohmann_json)
if(TARGET anydnn_cuda)
  add_dependencies(anydnn_cli anydnn_cuda)
endif()
