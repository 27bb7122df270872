# What tinyrt::data needs too.
tinyrt_layer(tinyrt_system
  SOURCES files.cc child_${tinyrt_os}.cc files_${tinyrt_os}.cc platform_${tinyrt_os}.cc
  USES absl::status absl::statusor absl::strings absl::str_format ${CMAKE_DL_LIBS})

tinyrt_layer(tinyrt_runtime
  SOURCES abi_graph.cc cluster.cc cluster_plugins.cc context.cc
          device.cc elements.cc graph.cc host_memory.cc launch.cc machine.cc
          memory_planner.cc placer.cc plan.cc plan_cache.cc plan_run.cc profiler.cc registry.cc
          signature.cc tensor.cc tensor_type.cc variable.cc
          cuda/advice.cc cuda/binary.cc cuda/candidates.cc cuda/chain.cc cuda/driver.cc
          cuda/loader.cc cuda/locations.cc cuda/other_program.cc cuda/probe.cc cuda/resolver.cc
          cuda/system.cc cuda/trial.cc
  USES tinyrt_system absl::btree nlohmann_json::nlohmann_json Threads::Threads
  PRECOMPILE runtime/files.h runtime/graph.h)
target_compile_definitions(tinyrt_runtime PUBLIC TINYRT_BUILDING)
set_source_files_properties(cuda/probe.cc PROPERTIES COMPILE_DEFINITIONS
                            TINYRT_BUILT_CUDA_MAJOR=${TINYRT_CUDA_MAJOR})
if(WIN32)
  target_sources(tinyrt_runtime PRIVATE cuda/locations_windows.cc cuda/registry_windows.cc
                                        cuda/system_windows.cc)
  target_link_libraries(tinyrt_runtime PUBLIC cfgmgr32)
else()
  target_sources(tinyrt_runtime PRIVATE cuda/locations_linux.cc cuda/system_linux.cc)
endif()
