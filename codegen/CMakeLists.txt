# Each release of LLVM may change an intrinsic. Add one here once `tools/dev test-llvm` passes on it.
set(known_majors 19 20 21 22)

list(TRANSFORM known_majors PREPEND llvm-config- OUTPUT_VARIABLE config_names)
find_program(QCC_LLVM_CONFIG NAMES ${config_names} llvm-config DOC "llvm-config of the LLVM to use")
if(QCC_LLVM_CONFIG)
  execute_process(COMMAND ${QCC_LLVM_CONFIG} --version --includedir --libdir OUTPUT_VARIABLE facts)
  string(REPLACE "\n" ";" facts "${facts}")
  list(POP_FRONT facts llvm_version llvm_include_dir llvm_library_dir)
  string(REGEX MATCH "^[0-9]+" llvm_major "${llvm_version}")
endif()
if(NOT llvm_major IN_LIST known_majors OR NOT EXISTS "${llvm_include_dir}/llvm-c/Core.h")
  unset(QCC_LLVM_CONFIG CACHE)
  list(JOIN known_majors ", " known)
  if(llvm_major AND NOT llvm_major IN_LIST known_majors)
    string(APPEND known ", but found ${llvm_version}")
  endif()
  message(FATAL_ERROR "qcc needs the headers and library of LLVM ${known}: "
                      "install llvm-19-dev, or set QCC_LLVM_CONFIG.")
endif()

# A library that was found for another LLVM would not fit these headers.
if(DEFINED QCC_LLVM_FOUND_IN AND NOT QCC_LLVM_FOUND_IN STREQUAL llvm_library_dir)
  unset(QCC_LLVM_LIBRARY CACHE)
endif()
set(QCC_LLVM_FOUND_IN ${llvm_library_dir} CACHE INTERNAL "")
find_library(QCC_LLVM_LIBRARY NAMES LLVM-${llvm_major} LLVM HINTS ${llvm_library_dir} REQUIRED)
# Debian's is a link out of LLVM's folder. With that folder on the run path, dpkg-shlibdeps would
# sometimes leave LLVM out of the package's dependencies.
file(REAL_PATH ${QCC_LLVM_LIBRARY} llvm_library)
set_property(CACHE QCC_LLVM_LIBRARY PROPERTY VALUE ${llvm_library})
set(QCC_LLVM_MAJOR ${llvm_major} PARENT_SCOPE)

qcc_add_folder(qcc_codegen qcc_ir ${QCC_LLVM_LIBRARY})
target_include_directories(qcc_codegen SYSTEM PRIVATE ${llvm_include_dir})
