# A parent project that fails to configure if including qcc changes anything of its own.
cmake_minimum_required(VERSION 3.21)
project(parent LANGUAGES C)
enable_testing()

function(describe result)
  foreach(property COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES LINK_OPTIONS)
    get_directory_property(value ${property})
    list(APPEND facts "${property}=${value}")
  endforeach()
  foreach(name BUILD_TYPE C_FLAGS C_FLAGS_RELEASE C_STANDARD C_VISIBILITY_PRESET
               EXPORT_COMPILE_COMMANDS INSTALL_LIBDIR RUNTIME_OUTPUT_DIRECTORY)
    list(APPEND facts "${name}=${CMAKE_${name}}")
  endforeach()
  set(${result} "${facts}" PARENT_SCOPE)
endfunction()

describe(before)
include(FetchContent)
FetchContent_Declare(qcc GIT_REPOSITORY ${URL} GIT_TAG main)
FetchContent_MakeAvailable(qcc)
describe(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "qcc changed\n${before}\nto\n${after}")
endif()

add_executable(parent ${qcc_SOURCE_DIR}/docs/examples/jit.c)
target_link_libraries(parent PRIVATE qcc::qcc)
set_target_properties(parent PROPERTIES EXPORT_COMPILE_COMMANDS ON)
