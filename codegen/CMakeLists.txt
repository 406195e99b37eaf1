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

if(QCC_STATIC_LLVM)
  execute_process(
    COMMAND ${QCC_LLVM_CONFIG} --link-static --libfiles --system-libs x86 aarch64 nvptx orcjit
    OUTPUT_VARIABLE llvm_library COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(llvm_library UNIX_COMMAND "${llvm_library}")
  list(REMOVE_ITEM llvm_library -lxml2) # Only LLVM's tools for Windows use it.
  # libqcc exports none of this, so another LLVM or libstdc++ in the process cannot clash with it.
  list(APPEND llvm_library -l:libstdc++.a -Wl,--gc-sections)
else()
  # A library that was found for another LLVM would not fit these headers.
  if(DEFINED QCC_LLVM_FOUND_IN AND NOT QCC_LLVM_FOUND_IN STREQUAL llvm_library_dir)
    unset(QCC_LLVM_LIBRARY CACHE)
  endif()
  set(QCC_LLVM_FOUND_IN ${llvm_library_dir} CACHE INTERNAL "")
  find_library(QCC_LLVM_LIBRARY NAMES LLVM-${llvm_major} LLVM HINTS ${llvm_library_dir} REQUIRED)
  # Debian's is a link out of LLVM's folder. With that folder on the run path, dpkg-shlibdeps
  # would sometimes leave LLVM out of the package's dependencies.
  file(REAL_PATH ${QCC_LLVM_LIBRARY} llvm_library)
  set_property(CACHE QCC_LLVM_LIBRARY PROPERTY VALUE ${llvm_library})
endif()
set(QCC_LLVM_LINK ${llvm_library} PARENT_SCOPE)
set(QCC_LLVM_MAJOR ${llvm_major} PARENT_SCOPE)

qcc_add_folder(qcc_codegen qcc_ir ${llvm_library})
target_include_directories(qcc_codegen SYSTEM PRIVATE ${llvm_include_dir})
