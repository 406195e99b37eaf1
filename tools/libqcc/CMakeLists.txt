file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)

# See embedded.h.
file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     ${PROJECT_SOURCE_DIR}/runtime/*.[ch] standalone/*.in accuracy/*.html)
list(TRANSFORM embedded PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE embedded_paths)
list(JOIN embedded "," embedded)
add_custom_command(
  OUTPUT sources.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=sources.c -DFILES=${embedded}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${embedded_paths} embed.cmake
  VERBATIM)

add_library(qcc SHARED ${sources} ${CMAKE_CURRENT_BINARY_DIR}/sources.c)
target_link_libraries(qcc PRIVATE qcc_frontend qcc_passes qcc_codegen)
target_link_options(qcc PRIVATE LINKER:--build-id) # The cache tells builds apart by it.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(qcc PRIVATE LINKER:--exclude-libs,ALL LINKER:--version-script=${exports})
target_include_directories(qcc INTERFACE $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
set_target_properties(qcc PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${exports}
                                     INSTALL_RPATH_USE_LINK_PATH ON)

# Users get one header, with the types that it shares with the runtime spliced in.
set(base_header ${PROJECT_SOURCE_DIR}/runtime/qcc_base.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS qcc.h ${base_header})
file(READ qcc.h header)
file(READ ${base_header} base)
string(REPLACE "#include \"runtime/qcc_base.h\"\n" "${base}" header "${header}")
file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/include/qcc.h CONTENT "${header}")
