# The installed tree refers to itself by relative paths only, so it may be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Sets `result` to the way from one installed folder to another.
function(qcc_path_between result from to)
  cmake_path(ABSOLUTE_PATH from BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(RELATIVE_PATH to BASE_DIRECTORY ${from})
  set(${result} ${to} PARENT_SCOPE)
endfunction()

qcc_path_between(bin_to_lib ${CMAKE_INSTALL_BINDIR} ${CMAKE_INSTALL_LIBDIR})
set_property(TARGET qcc_command APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
install(TARGETS ${public_targets} EXPORT qcc INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS qcc-opt)
install(FILES ${PROJECT_BINARY_DIR}/include/qcc.h TYPE INCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/runtime DESTINATION ${CMAKE_INSTALL_DATADIR}/qcc
        FILES_MATCHING PATTERN *.c PATTERN *.h)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC PATTERN __pycache__ EXCLUDE
        PATTERN build EXCLUDE)

# find_package(qcc)
write_basic_package_version_file(qcc-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT qcc NAMESPACE qcc:: FILE qcc-targets.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/qcc)
install(FILES qcc-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/qcc-config-version.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/qcc)

function(qcc_install_pc name description)
  qcc_path_between(to_include ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_INCLUDEDIR})
  list(JOIN ARGN " " libraries)
  configure_file(qcc.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# Each has a file of its own, since -lqcc would find the shared library even with --static.
qcc_install_pc(qcc "${PROJECT_DESCRIPTION}" -lqcc)
qcc_install_pc(qcc-static "${PROJECT_DESCRIPTION}, linked statically" -l:libqcc.a
               ${static_libraries})
qcc_install_pc(qcc-runtime "What qcc's standalone objects need" -lqcc_runtime -Wl,--gc-sections
               ${runtime_libraries})

# The man page is made by running the command.
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(
    OUTPUT qcc.1
    COMMAND ${CMAKE_COMMAND} -DQCC=$<TARGET_FILE:qcc_command> -DVERSION=${PROJECT_VERSION}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/man.cmake
    DEPENDS qcc_command man.cmake qcc.1.in
    VERBATIM)
  add_custom_target(qcc_man_page ALL DEPENDS qcc.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/qcc.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
