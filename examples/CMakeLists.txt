add_executable(example_matmul matmul.cc)
target_link_libraries(example_matmul PRIVATE tinyrt::tinyrt)
