file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(qcc_command ${sources} ${PROJECT_SOURCE_DIR}/frontend/json/utf8.c)
target_link_libraries(qcc_command PRIVATE qcc PkgConfig::QCC_JANSSON m)
set_target_properties(qcc_command PROPERTIES OUTPUT_NAME qcc)
