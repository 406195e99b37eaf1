# Makes qcc_watched: the code that threads share, which is the runtime and the API, built for
# ThreadSanitizer. In a suite that links it, it takes the place of the plain code.
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
check_c_source_compiles("int main(void) { return 0; }" QCC_HAS_TSAN)
unset(CMAKE_REQUIRED_FLAGS)
if(NOT QCC_HAS_TSAN)
  message(STATUS "Running the race tests unwatched: the compiler has no ThreadSanitizer")
  return()
endif()

file(GLOB_RECURSE watched CONFIGURE_DEPENDS
     ${PROJECT_SOURCE_DIR}/runtime/*.c ${PROJECT_SOURCE_DIR}/tools/libqcc/*.c)
add_library(qcc_watched OBJECT ${watched})
target_compile_options(qcc_watched PUBLIC -O1 -g1 -fsanitize=thread)
target_link_options(qcc_watched PUBLIC -fsanitize=thread)
# The table of embedded files has no code.
target_link_libraries(qcc_watched INTERFACE "$<FILTER:$<TARGET_OBJECTS:qcc>,INCLUDE,/sources.c>")
# clang-tidy would check each file twice.
set_target_properties(qcc_watched PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

# Before GCC 14, the sanitizer cannot start where addresses are as random as new kernels make them.
execute_process(COMMAND setarch --addr-no-randomize true RESULT_VARIABLE refused ERROR_QUIET)
if(NOT refused)
  set(QCC_TSAN_LAUNCHER setarch --addr-no-randomize)
endif()
