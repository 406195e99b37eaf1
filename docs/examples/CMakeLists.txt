# Builds the example hosts against an installed qcc:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX
# or fetches qcc and builds it along with them:
#   cmake -S . -B build -DEXAMPLES_QCC_URL=URL
cmake_minimum_required(VERSION 3.21)
project(qcc_examples LANGUAGES C)

if(EXAMPLES_QCC_URL)
  include(FetchContent)
  FetchContent_Declare(qcc GIT_REPOSITORY ${EXAMPLES_QCC_URL} GIT_TAG main)
  FetchContent_MakeAvailable(qcc)
elseif(NOT TARGET qcc::qcc)
  find_package(qcc 0.1 REQUIRED)
endif()
find_package(Threads REQUIRED)

add_executable(jit jit.c)
target_link_libraries(jit PRIVATE qcc::qcc)

add_executable(jit_static jit.c)
target_link_libraries(jit_static PRIVATE qcc::static)

add_custom_command(
  OUTPUT digits.o digits.h
  COMMAND qcc::command ${PROJECT_SOURCE_DIR}/digits.qir -o digits.o
  DEPENDS qcc::command digits.qir digits.safetensors
  VERBATIM)
add_executable(standalone standalone.c digits.o digits.h)
target_include_directories(standalone PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(standalone PRIVATE qcc::runtime)

add_executable(many_threads many_threads.c)
target_link_libraries(many_threads PRIVATE qcc::qcc Threads::Threads)

add_executable(custom_op custom_op.c)
target_link_libraries(custom_op PRIVATE qcc::qcc m)

add_executable(on_device on_device.c)
target_link_libraries(on_device PRIVATE qcc::qcc)

add_executable(generate generate.c)
target_link_libraries(generate PRIVATE qcc::qcc)

# A program links this with its own ONNX Runtime, and not with qcc.
if(QCC_ORT_INCLUDE)
  add_library(in_onnx_runtime OBJECT in_onnx_runtime.c)
  target_include_directories(in_onnx_runtime SYSTEM PRIVATE ${QCC_ORT_INCLUDE})
endif()
