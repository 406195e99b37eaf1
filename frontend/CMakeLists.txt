pkg_check_modules(QCC_JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)
pkg_check_modules(QCC_LIBZIP REQUIRED IMPORTED_TARGET GLOBAL libzip>=1.6)
pkg_check_modules(QCC_IMAGES REQUIRED IMPORTED_TARGET GLOBAL stb libjpeg libwebp libwebpdemux
                  libtiff-4>=4.5 libexif)

qcc_add_folder(qcc_frontend qcc_ir PkgConfig::QCC_JANSSON PkgConfig::QCC_LIBZIP
               PkgConfig::QCC_IMAGES)

# nanopb's generator makes the tables that decode onnx.proto's messages.
find_package(nanopb CONFIG REQUIRED)
find_program(QCC_NANOPB_GENERATOR NAMES nanopb_generator.py nanopb_generator REQUIRED)
add_custom_command(
  OUTPUT onnx.pb.c onnx.pb.h
  COMMAND ${QCC_NANOPB_GENERATOR} --quiet -I ${CMAKE_CURRENT_SOURCE_DIR}/onnx
          ${CMAKE_CURRENT_SOURCE_DIR}/onnx/onnx.proto
  DEPENDS onnx/onnx.proto)
target_sources(qcc_frontend PRIVATE onnx.pb.c onnx.pb.h)
target_include_directories(qcc_frontend SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(qcc_frontend PRIVATE nanopb::protobuf-nanopb-static)
