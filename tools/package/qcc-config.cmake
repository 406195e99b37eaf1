# find_package(qcc) defines:
#   qcc::qcc      libqcc, shared
#   qcc::static   libqcc, static
#   qcc::runtime  what standalone objects need
#   qcc::command  the qcc command
include("${CMAKE_CURRENT_LIST_DIR}/qcc-targets.cmake")
