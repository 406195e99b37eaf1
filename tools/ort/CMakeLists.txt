# The plug-in for ONNX Runtime. It needs that library's headers, but does not link it.
find_path(QCC_ORT_INCLUDE onnxruntime_ep_c_api.h
          PATH_SUFFIXES onnxruntime onnxruntime/core/session
          DOC "The folder of ONNX Runtime's C headers, of release 1.24 or later")
if(NOT QCC_ORT_INCLUDE)
  message(STATUS "Skipping the provider for ONNX Runtime: QCC_ORT_INCLUDE is not set")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(qcc_ort MODULE ${sources})
target_include_directories(qcc_ort SYSTEM PRIVATE ${QCC_ORT_INCLUDE})
target_link_libraries(qcc_ort PRIVATE qcc Threads::Threads)
set_target_properties(qcc_ort PROPERTIES INSTALL_RPATH "$ORIGIN")
if(QCC_INSTALL)
  include(GNUInstallDirs)
  install(TARGETS qcc_ort LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
