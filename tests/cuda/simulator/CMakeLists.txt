# The stand-in libraries have the real ones' file names, SONAMEs and symbol versions.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lib)
set(CMAKE_CXX_VISIBILITY_PRESET default)
# They make their own checks of memory, and their fibers would confuse a sanitizer's.
add_compile_options(-O3 -fno-sanitize=all -fopenmp-simd)

add_library(cudasim SHARED core.cc kernels.cc threads.cc)
target_link_libraries(cudasim PUBLIC tinyrt_headers tinyrt_cuda_headers)

function(stand_in name version source)
  add_library(cudasim_${name} SHARED ${source})
  target_link_libraries(cudasim_${name} PUBLIC cudasim)
  set_target_properties(cudasim_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version})
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "lib${name}.so.${version} { global: cu*; local: *; };\n")
  target_link_options(cudasim_${name} PRIVATE LINKER:--version-script=${script})
endfunction()

stand_in(cuda 1 driver.cc)
stand_in(cudart ${TINYRT_CUDA_MAJOR} cudart.cc)
stand_in(cublas ${TINYRT_CUDA_MAJOR} cublas.cc)
stand_in(cudnn 9 cudnn.cc)

add_library(cudasim_part OBJECT part.cc)
target_link_libraries(cudasim_part PUBLIC cudasim)
stand_in(cublasLt ${TINYRT_CUDA_MAJOR} $<TARGET_OBJECTS:cudasim_part>)
add_dependencies(cudasim_cublas cudasim_cublasLt)
foreach(part graph ops cnn heuristic engines_precompiled engines_runtime_compiled)
  stand_in(cudnn_${part} 9 $<TARGET_OBJECTS:cudasim_part>)
  add_dependencies(cudasim_cudnn cudasim_cudnn_${part})
endforeach()
