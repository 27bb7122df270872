# The least program that embeds tinyrt, to measure what it must ship. LIBRARY is tinyrt or data.
cmake_minimum_required(VERSION 3.25)
project(small LANGUAGES CXX)

find_package(tinyrt REQUIRED)
add_executable(small small.cc)
target_link_libraries(small PRIVATE tinyrt::${LIBRARY})
target_link_options(small PRIVATE LINKER:--no-as-needed)
tinyrt_install_runtime(small)
