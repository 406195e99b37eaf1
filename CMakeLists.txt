cmake_minimum_required(VERSION 3.20)
project(qcc VERSION 0.1.0 DESCRIPTION "A quantizing graph compiler" LANGUAGES C)

option(QCC_BUILD_TESTS "Build the tests, if their tools are installed" ${PROJECT_IS_TOP_LEVEL})
option(QCC_WERROR "Treat compiler warnings as errors" OFF)
set(QCC_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_FLAGS_RELEASE "-O3") # Assertions stay on: they are cheap, and a miscompile is not.
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

include_directories(${PROJECT_SOURCE_DIR})
add_compile_definitions(_GNU_SOURCE QCC_VERSION="${PROJECT_VERSION}")
# A contracted multiply-add would round differently from the generated code.
add_compile_options(-ffp-contract=off -fno-math-errno)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes)
# Records leave out trailing fields, and their callbacks ignore what they do not need.
add_compile_options(-Wno-missing-field-initializers -Wno-unused-parameter)
if(QCC_WERROR)
  add_compile_options(-Werror)
endif()
if(QCC_SANITIZE)
  add_compile_options(-O1 -g -fsanitize=${QCC_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${QCC_SANITIZE})
endif()

# Makes the current folder's C files into one library.
function(qcc_add_folder name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

add_subdirectory(runtime)
add_subdirectory(ir)
add_subdirectory(frontend)
add_subdirectory(passes)
add_subdirectory(codegen)
add_subdirectory(tools/libqcc)
add_subdirectory(tools/qcc)
add_subdirectory(tools/qcc-opt)
add_subdirectory(tools/docs)

if(QCC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
