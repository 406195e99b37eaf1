# Lets tests share the machine code of the functions that they have in common: see store.h.
set(QCC_REUSED_CODE ${CMAKE_CURRENT_BINARY_DIR}/code CACHE PATH "Where tests share machine code")
file(MAKE_DIRECTORY ${QCC_REUSED_CODE})

add_library(qcc_code_store STATIC store.c)
target_include_directories(qcc_code_store SYSTEM PUBLIC ${llvm_include_dir})
target_link_libraries(qcc_code_store PUBLIC ${QCC_LLVM_LIBRARY})

add_library(qcc_reusing_loader OBJECT loader.c)
target_link_libraries(qcc_reusing_loader PUBLIC qcc_code_store qcc_codegen)
target_link_options(qcc_reusing_loader INTERFACE LINKER:--wrap=cg_load_module)

# libqcc, linked again with that loader. The command and Python find it by LD_LIBRARY_PATH.
add_library(qcc_reusing SHARED $<TARGET_OBJECTS:qcc>)
target_link_libraries(qcc_reusing PRIVATE qcc_reusing_loader qcc_frontend qcc_passes qcc_codegen)
target_link_options(qcc_reusing PRIVATE $<TARGET_PROPERTY:qcc,LINK_OPTIONS>)
get_target_property(version qcc SOVERSION)
set_target_properties(qcc_reusing PROPERTIES
  OUTPUT_NAME qcc SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# Makes a test use both, unless it watches the process itself or what is installed.
function(qcc_reuse_code test)
  set(installed "^(docs|compatibility|tools/package)/|install|llvm_versions")
  if(NOT test MATCHES "${installed}|_race$|memory|footprint|limits")
    set_property(TEST ${test} APPEND PROPERTY ENVIRONMENT
      QCC_REUSED_CODE=${QCC_REUSED_CODE} LD_LIBRARY_PATH=$<TARGET_FILE_DIR:qcc_reusing>)
  endif()
endfunction()
