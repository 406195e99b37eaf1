# The Python package. A plain build leaves an importable one in python/; pip builds a wheel.
if(QCC_SANITIZE OR CMAKE_CROSSCOMPILING AND NOT SKBUILD OR NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
if(QCC_PYTHON AND NOT Python_EXECUTABLE)
  set(Python_EXECUTABLE ${QCC_PYTHON})
endif()
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  set(missing "the headers of Python 3.11 or newer: install python3-dev")
  if(SKBUILD)
    message(FATAL_ERROR "The Python package needs ${missing}.")
  endif()
  message(STATUS "Skipping the Python package, which needs ${missing}")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/qcc)
file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(qcc_python MODULE ${sources})
target_link_libraries(qcc_python PRIVATE qcc Python::Module)
set_target_properties(qcc_python PROPERTIES
  PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")

if(SKBUILD)
  # The package is the installation's prefix. A wheel holds no links, so the library has one name.
  set_property(TARGET qcc PROPERTY VERSION)
  install(TARGETS qcc_python LIBRARY DESTINATION .)
  return()
endif()

# Links, so that editing a source needs no build.
file(GLOB members CONFIGURE_DEPENDS qcc/[a-z]* qcc/_*.py* qcc/_generation)
file(MAKE_DIRECTORY ${package})
foreach(member ${members} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  get_filename_component(name ${member} NAME)
  file(CREATE_LINK ${member} ${package}/${name} SYMBOLIC)
endforeach()
