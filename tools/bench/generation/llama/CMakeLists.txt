# llama.cpp for the CPU at hand, with its own llama-bench. LLAMA_SOURCE is its source folder.
cmake_minimum_required(VERSION 3.20)
project(llama_peer C CXX)

set(LLAMA_BUILD_COMMON ON)
set(LLAMA_BUILD_TOOLS ON)
set(LLAMA_OPENSSL OFF)
set(BUILD_SHARED_LIBS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
add_subdirectory(${LLAMA_SOURCE} llama EXCLUDE_FROM_ALL)

# These parse arguments and print results, so optimizing them would only slow the build.
foreach(untimed llama-common llama-bench-impl llama-quantize-impl cpp-httplib)
  target_compile_options(${untimed} PRIVATE -O0)
endforeach()
