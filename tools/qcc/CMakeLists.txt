file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(qcc_command ${sources})
target_link_libraries(qcc_command PRIVATE qcc PkgConfig::JANSSON m)

file(RELATIVE_PATH library_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(qcc_command PROPERTIES
  OUTPUT_NAME qcc INSTALL_RPATH "$ORIGIN/${library_folder}")
install(TARGETS qcc_command)
