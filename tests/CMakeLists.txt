# Tests are found by name, and CTest runs them all:
#   *_test.c       a Check suite                 label "check"
#   *_race_test.c  one that ThreadSanitizer watches, unless QCC_SANITIZE is set
#   *.qir, *.test  a lit test                    label "lit"
#   test_*.py      pytest, if QCC_PYTHON is set  label "python"
# Folders named Inputs hold data, not tests. Every Check suite links the GPU emulator.

if(QCC_STATIC_LLVM)
  message(STATUS "Skipping the tests, which share LLVM with libqcc: QCC_STATIC_LLVM is on")
  return()
endif()

set(QCC_PYTHON "" CACHE FILEPATH "A Python with the test requirements that tools/dev lists")

# Where it exists, gold links against LLVM several times as fast as the usual linker.
include(CheckLinkerFlag)
check_linker_flag(C -fuse-ld=gold QCC_HAS_GOLD)
if(QCC_HAS_GOLD AND NOT CMAKE_CROSSCOMPILING AND NOT QCC_FUZZ)
  add_link_options(-fuse-ld=gold)
endif()

function(qcc_find_tests result)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${ARGN})
  list(FILTER found EXCLUDE REGEX "(^|/)Inputs/")
  set(${result} ${found} PARENT_SCOPE)
endfunction()

# Makes one Check executable, whose sources define test_suite().
function(qcc_add_suite name)
  string(REPLACE "/" "_" target "${name}_test")
  add_executable(${target} ${ARGN})
  target_link_libraries(${target} PRIVATE qcc_emulator qcc_test_support qcc_reusing_loader)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  set(command ${target})
  if(name MATCHES "_race$" AND TARGET qcc_watched)
    target_link_libraries(${target} PRIVATE qcc_watched)
    set(command ${QCC_TSAN_LAUNCHER} $<TARGET_FILE:${target}>)
  endif()
  add_test(NAME ${name} COMMAND ${command})
  set_tests_properties(${name} PROPERTIES LABELS check)
  qcc_reuse_code(${name})
endfunction()

execute_process(COMMAND ${QCC_LLVM_CONFIG} --includedir
                OUTPUT_VARIABLE llvm_include_dir OUTPUT_STRIP_TRAILING_WHITESPACE)
add_subdirectory(reuse)
add_subdirectory(gpu)

pkg_check_modules(CHECK QUIET IMPORTED_TARGET check)
if(CHECK_FOUND)
  file(GLOB support CONFIGURE_DEPENDS support/*.c)
  add_library(qcc_test_support STATIC ${support})
  target_compile_definitions(qcc_test_support PUBLIC QCC_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  # Check's macros use GNU extensions.
  target_compile_options(qcc_test_support PUBLIC
    $<$<C_COMPILER_ID:Clang>:-Wno-gnu-zero-variadic-macro-arguments>)
  target_link_libraries(qcc_test_support PUBLIC PkgConfig::CHECK)
  foreach(library qcc qcc_codegen qcc_passes qcc_frontend qcc_ir qcc_runtime)
    target_link_libraries(qcc_test_support PUBLIC $<TARGET_NAME_IF_EXISTS:${library}>)
  endforeach()

  if(NOT QCC_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
    include(thread_sanitizer.cmake)
  endif()
  qcc_find_tests(suites *_test.c)
  foreach(source ${suites})
    string(REGEX REPLACE "_test\\.c$" "" name ${source})
    qcc_add_suite(${name} ${source})
  endforeach()
  file(GLOB generator CONFIGURE_DEPENDS random/generator/*.c)
  target_sources(random_graphs_test PRIVATE ${generator})
else()
  message(STATUS "Skipping the Check suites: Check is not installed")
endif()

add_subdirectory(fuzz)

# The lit tests run the manual's examples.
add_subdirectory(${PROJECT_SOURCE_DIR}/docs/examples examples)

add_executable(llvm_user tools/package/Inputs/llvm_user.c)
target_link_libraries(llvm_user PRIVATE ${CMAKE_DL_LIBS})

set(llvm_homes /usr/lib/llvm-19/bin ${LLVM_TOOLS_BINARY_DIR})
find_program(QCC_FILECHECK FileCheck HINTS ${llvm_homes})
list(TRANSFORM llvm_homes APPEND /../build/utils/lit)
find_program(QCC_LIT NAMES lit.py lit llvm-lit HINTS ${llvm_homes})
qcc_find_tests(lit_tests *.qir *.test)
if(NOT QCC_LIT OR NOT QCC_FILECHECK)
  message(STATUS "Skipping the lit tests: lit or FileCheck is not installed")
elseif(lit_tests)
  get_filename_component(llvm_tools ${QCC_FILECHECK} DIRECTORY)
  configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
  add_test(NAME lit COMMAND ${QCC_LIT} --succinct --verbose ${CMAKE_CURRENT_BINARY_DIR})
  set_tests_properties(lit PROPERTIES LABELS lit)
endif()

if(QCC_PYTHON)
  qcc_find_tests(python_tests test_*.py)
  # `tools/dev test-pytorch` runs these.
  list(FILTER python_tests EXCLUDE REGEX "/pytorch/")
  foreach(source ${python_tests})
    add_test(NAME ${source} COMMAND ${QCC_PYTHON} -m pytest --quiet ${source}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${source} PROPERTIES
      LABELS python ENVIRONMENT QCC_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
    qcc_reuse_code(${source})
  endforeach()
else()
  message(STATUS "Skipping the Python tests: QCC_PYTHON is not set")
endif()
