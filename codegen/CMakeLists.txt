find_program(QCC_LLVM_CONFIG NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config
             HINTS /usr/lib/llvm-19/bin DOC "llvm-config of LLVM 19 or newer")
if(QCC_LLVM_CONFIG)
  execute_process(COMMAND ${QCC_LLVM_CONFIG} --version --includedir --libdir OUTPUT_VARIABLE facts)
  string(REPLACE "\n" ";" facts "${facts}")
  list(POP_FRONT facts llvm_version llvm_include_dir llvm_library_dir)
  string(REGEX MATCH "^[0-9]+" llvm_major "${llvm_version}")
endif()
if(NOT llvm_major OR llvm_major LESS 19 OR NOT EXISTS "${llvm_include_dir}/llvm-c/Core.h")
  unset(QCC_LLVM_CONFIG CACHE)
  message(FATAL_ERROR "qcc needs LLVM 19 or newer: install llvm-19-dev, or set QCC_LLVM_CONFIG.")
endif()
find_library(QCC_LLVM_LIBRARY NAMES LLVM-${llvm_major} LLVM HINTS ${llvm_library_dir} REQUIRED)
# Debian's is a link out of LLVM's folder. With that folder on the run path, dpkg-shlibdeps would
# sometimes leave LLVM out of the package's dependencies.
file(REAL_PATH ${QCC_LLVM_LIBRARY} llvm_library)
set_property(CACHE QCC_LLVM_LIBRARY PROPERTY VALUE ${llvm_library})
set(QCC_LLVM_MAJOR ${llvm_major} PARENT_SCOPE)

qcc_add_folder(qcc_codegen qcc_ir ${QCC_LLVM_LIBRARY})
target_include_directories(qcc_codegen SYSTEM PRIVATE ${llvm_include_dir})
