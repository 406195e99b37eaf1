qcc_add_folder(qcc_runtime Threads::Threads m ${CMAKE_DL_LIBS})
# A program that links standalone objects keeps only the functions that they need.
target_compile_options(qcc_runtime PRIVATE -ffunction-sections -fdata-sections)
# tools/package makes libqcc_runtime.a from this.
set_target_properties(qcc_runtime PROPERTIES OUTPUT_NAME qcc_rt)
# Drivers leave the arithmetic to generated code, and -O3 would only make them larger.
file(GLOB drivers CONFIGURE_DEPENDS drivers/*.c)
set_source_files_properties(${drivers} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
